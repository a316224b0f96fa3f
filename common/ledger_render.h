/* What the parts of the ledger-to-JSON writer share. */
#pragma once

#include "common/json_writer.h"
#include "common/ledger_view.h"

#include <stdbool.h>

enum { RENDER_MAX_AMOUNTS = 11 };

struct render {
    const struct ledger_view *view;
    const struct ledger_header *header;
    /* Counted first. The process may be running, so whatever refers past these is written as unknown. */
    uint32_t module_count, frame_count, stack_count, thread_count, group_count;
    uint64_t sums[RENDER_MAX_AMOUNTS]; /* of the open table's amounts */
    struct json_writer json;
};

/* A count or a length as the format allows it, whatever the ledger holds. */
static inline int64_t render_amount(uint64_t amount) {
    return amount > INT64_MAX ? 0 : (int64_t)amount;
}

static inline int64_t render_time_ns(const struct render *render, uint64_t monotonic_ns) {
    return render_amount(monotonic_ns - render->header->start_ns);
}

static inline int64_t render_stack(const struct render *render, uint32_t stack) {
    return stack < render->stack_count ? stack : MARKER_UNKNOWN;
}

static inline bool render_has_thread(const struct render *render, const struct ledger_record *record) {
    return record->thread < render->thread_count;
}

/* Opens a table and its rows. `columns` are separated by spaces. */
void render_open_table(struct render *render, const char *name, const char *columns);
void render_close_table(struct render *render);

/* Begins a row with the record's thread and stack. */
void render_open_row(struct render *render, const struct ledger_record *record);

/* Ends a row with its amounts. One that would take its column past the format's limit is damaged, and becomes 0. */
void render_close_row(struct render *render, const uint64_t *amounts, size_t count);
#define RENDER_CLOSE_ROW(render, ...)                                                                                  \
    do {                                                                                                               \
        const uint64_t amounts_[] = {__VA_ARGS__};                                                                     \
        _Static_assert(sizeof(amounts_) <= sizeof((render)->sums), "raise RENDER_MAX_AMOUNTS");                        \
        render_close_row(render, amounts_, sizeof(amounts_) / sizeof(*amounts_));                                      \
    } while (0)

void render_text_at(struct render *render, const char *key, uint32_t ref);
void render_histogram(struct render *render, const char *key, uint32_t ref);

void render_count_stacks(struct render *render);
void render_stacks(struct render *render);
void render_memory(struct render *render);
void render_timeline(struct render *render);
void render_counters(struct render *render);
void render_threads(struct render *render);
void render_waits(struct render *render);

const char *render_wait_kind(uint32_t kind);
int64_t render_lock_group(const struct render *render, uint32_t ref);

/* The thread's unfinished wait; its kind is WAIT_NONE if there is none. */
struct ledger_wait render_current_wait(const struct ledger_thread *thread);

/* The record of a held lock, unless it has gone to another lock since. */
const struct ledger_lock *render_held_lock(const struct render *render, const struct ledger_held *held);

static inline uint32_t render_held_count(const struct ledger_thread *thread) {
    uint32_t count = thread->held_count;
    return count < LEDGER_MAX_HELD ? count : LEDGER_MAX_HELD;
}
