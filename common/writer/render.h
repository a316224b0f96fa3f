/* What the parts of the ledger-to-JSON writer share. They trust nothing in the ledger. */
#pragma once

#include "common/json_writer.h"
#include "common/ledger_view.h"
#include "common/schema.h"

enum { RENDER_MAX_AMOUNTS = 32 };

struct render {
    const struct ledger_view *view;
    const struct ledger_header *header;
    /* Counted first. The process may be running, so whatever refers past these is written as unknown. */
    uint32_t module_count, frame_count, stack_count, thread_count, group_count;
    uint32_t root_count; /* frames of globals that the retainers refer to */
    bool peak_is_now;
    int64_t for_peak;
    uint64_t clamped;                  /* figures that were negative or too large, and became 0 */
    const struct table_schema *table;  /* the open one */
    uint64_t sums[RENDER_MAX_AMOUNTS]; /* of its amounts */
    struct json_writer json;
};

/* A count or a length as the format allows it, whatever the ledger holds. */
static inline int64_t render_amount(struct render *render, uint64_t amount) {
    render->clamped += amount > INT64_MAX;
    return amount > INT64_MAX ? 0 : (int64_t)amount;
}

static inline int64_t render_time_ns(struct render *render, uint64_t monotonic_ns) {
    return render_amount(render, monotonic_ns - render->header->start_ns);
}

static inline int64_t render_stack(const struct render *render, uint32_t stack) {
    return stack < render->stack_count ? stack : MARKER_UNKNOWN;
}

static inline uint32_t render_held_count(const struct ledger_thread *thread) {
    uint32_t count = thread->held_count;
    return count < LEDGER_MAX_HELD ? count : LEDGER_MAX_HELD;
}

void render_open_table(struct render *render, const struct table_schema *table);
void render_close_table(struct render *render);

/* Adds a row of the open table's struct, unless all its amounts are 0. */
void render_row(struct render *render, const struct ledger_record *row);

void render_text_at(struct render *render, const char *key, uint32_t ref);
void render_histogram(struct render *render, const char *key, uint32_t ref);

const char *render_wait_kind(uint32_t kind);

/* The group's index, or -1. */
int64_t render_lock_group(const struct render *render, uint32_t ref);

/* The record of a held lock, unless it has gone to another lock since. */
const struct ledger_lock *render_held_lock(const struct render *render, const struct ledger_held *held);
