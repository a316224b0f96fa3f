/* What the program recorded through prof.h. One that does not use it gets none of these keys. */
#include "common/counter_read.h"
#include "common/ledger_render.h"

#define POOL_AMOUNTS(totals)                                                                                           \
    (totals).alloc_count, (totals).alloc_bytes, (totals).alloc_count - (totals).freed_count,                           \
        (totals).alloc_bytes - (totals).freed_bytes

static void write_counter(struct render *render, const struct ledger_counter *live) {
    struct ledger_counter counter = counter_read(render->view, live, render->header->end_ns);
    if (!render_has_thread(render, &counter.head))
        return;
    json_writer_open(&render->json, NULL, '[');
    json_writer_number(&render->json, NULL, counter.head.thread);
    render_text_at(render, NULL, counter.name);
    RENDER_CLOSE_ROW(render, counter.begun, counter.begun - counter.ended, counter.time_ns, counter.max_ns,
                     counter.blocked_ns, counter.alloc_bytes, counter.counted, POOL_AMOUNTS(counter.pool));
}

static void write_pauses(struct render *render) {
    const struct ledger_header *header = render->header;
    uint64_t since_ns = header->paused_since_ns;
    uint64_t paused_ns = header->paused_ns + (since_ns ? ledger_larger(1, header->end_ns - since_ns) : 0);
    if (paused_ns)
        json_writer_number(&render->json, "paused_ns", render_amount(paused_ns));
}

void render_counters(struct render *render) {
    write_pauses(render);
    uint32_t cursor = 0;
    if (!ledger_view_next(render->view, &cursor, RECORD_COUNTER, sizeof(struct ledger_counter)))
        return;
    render_open_table(render, "counters",
                      "thread name scopes unfinished time_ns max_ns blocked_ns alloc_bytes counts "
                      "pool_alloc_count pool_alloc_bytes pool_live_count pool_live_bytes");
    LEDGER_EACH (render->view, RECORD_COUNTER, const struct ledger_counter, counter)
        write_counter(render, counter);
    render_close_table(render);

    render_open_table(render, "pools", "thread stack alloc_count alloc_bytes live_count live_bytes");
    LEDGER_EACH (render->view, RECORD_POOL, const struct ledger_pool, pool) {
        if (!pool->totals.alloc_count || !render_has_thread(render, &pool->head))
            continue;
        render_open_row(render, &pool->head);
        RENDER_CLOSE_ROW(render, POOL_AMOUNTS(pool->totals));
    }
    render_close_table(render);
}
