/* What the program recorded through prof.h. One that does not use it gets none of these keys. */
#include "common/counter_read.h"
#include "common/writer/parts.h"

static void write_counter(struct render *render, const struct ledger_counter *live) {
    struct ledger_counter counter = counter_read(render->view, live, render->header->end_ns);
    const struct counters_row row = {
        .head = counter.head,
        .name = counter.name,
        .scopes = counter.begun,
        .unfinished = counter.begun - counter.ended,
        .time_ns = counter.time_ns,
        .max_ns = counter.max_ns,
        .blocked_ns = counter.blocked_ns,
        .alloc_bytes = counter.alloc_bytes,
        .counts = counter.counted,
        .pool_alloc_count = counter.pool.alloc_count,
        .pool_alloc_bytes = counter.pool.alloc_bytes,
        .pool_live_count = counter.pool.alloc_count - counter.pool.freed_count,
        .pool_live_bytes = counter.pool.alloc_bytes - counter.pool.freed_bytes,
    };
    render_row(render, &row.head);
}

static void write_pauses(struct render *render) {
    const struct ledger_header *header = render->header;
    uint64_t since_ns = header->paused_since_ns;
    uint64_t paused_ns = header->paused_ns + (since_ns ? ledger_larger(1, header->end_ns - since_ns) : 0);
    if (paused_ns)
        json_writer_number(&render->json, "paused_ns", render_amount(render, paused_ns));
}

bool render_has_counters(const struct render *render) {
    uint32_t cursor = 0;
    return ledger_view_next(render->view, &cursor, RECORD_COUNTER, sizeof(struct ledger_counter));
}

void render_counters(struct render *render) {
    write_pauses(render);
    if (!render_has_counters(render))
        return;
    render_open_table(render, &counters_schema);
    LEDGER_EACH (render->view, RECORD_COUNTER, const struct ledger_counter, counter)
        write_counter(render, counter);
    render_close_table(render);
}

void render_pool_rows(struct render *render) {
    LEDGER_EACH (render->view, RECORD_POOL_SITE, const struct ledger_pool, site) {
        struct ledger_pool_totals totals = site->totals;
        const struct pools_row row = {
            .head = site->head,
            .alloc_count = totals.alloc_count,
            .alloc_bytes = totals.alloc_bytes,
            .live_count = totals.alloc_count - totals.freed_count,
            .live_bytes = totals.alloc_bytes - totals.freed_bytes,
        };
        render_row(render, &row.head);
    }
}
