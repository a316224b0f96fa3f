/* The profile's heap, mappings and leaks. */
#include "common/holdings.h"
#include "common/ledger_render.h"
#include "common/sys.h"

static void write_heap(struct render *render) {
    const struct ledger_peak *peak = &render->header->peak;
    int64_t for_peak = peak->peak_bytes;
    uint64_t live_bytes = 0;
    uint64_t peak_bytes = 0;
    uint32_t steps = render->view->cells;
    LEDGER_EACH (render->view, RECORD_SITE, const struct ledger_site, site) {
        struct holding balance = holdings_of_site(render->view, site, for_peak, &steps);
        live_bytes += (uint64_t)balance.live_bytes;
        peak_bytes += (uint64_t)balance.peak_bytes;
    }
    /* A peak is noted at the first free after it, which may not have come. */
    bool peak_is_now = live_bytes > peak_bytes;
    uint64_t shown_bytes = peak_is_now ? live_bytes : peak_bytes;
    uint64_t shortfall_bytes = (uint64_t)for_peak > shown_bytes ? (uint64_t)for_peak - shown_bytes : 0;
    json_writer_number(&render->json, "peak_error_bytes", render_amount((uint64_t)peak->error_bytes + shortfall_bytes));

    render_open_table(render, "heap",
                      "thread stack alloc_count alloc_bytes live_count live_bytes peak_bytes temp_count");
    steps = render->view->cells;
    LEDGER_EACH (render->view, RECORD_SITE, const struct ledger_site, site) {
        struct holding balance = holdings_of_site(render->view, site, for_peak, &steps);
        if (!site->alloc_count || !render_has_thread(render, &site->head))
            continue;
        render_open_row(render, &site->head);
        RENDER_CLOSE_ROW(render, site->alloc_count, site->alloc_bytes, balance.live_count, balance.live_bytes,
                         peak_is_now ? balance.live_bytes : balance.peak_bytes, site->temp_count);
    }
    render_close_table(render);
}

static void write_mappings(struct render *render) {
    render_open_table(render, "mappings", "thread stack map_count mapped_bytes");
    LEDGER_EACH (render->view, RECORD_MAPPINGS, const struct ledger_mappings, site) {
        if (!render_has_thread(render, &site->head))
            continue;
        render_open_row(render, &site->head);
        RENDER_CLOSE_ROW(render, site->map_count, site->mapped_bytes);
    }
    render_close_table(render);
}

static const char *leak_scan_status(const struct ledger_header *header) {
    static const char *const names[] = {"no-exit", "done",    "sampled",   "own-malloc",  "allocator-calls",
                                        "threads", "no-proc", "no-memory", "unknown-libc"};
    if (header->ending == ENDING_EXEC)
        return "exec";
    return names[header->ending == ENDING_EXIT && header->leak_scan < COUNT_OF(names) ? header->leak_scan : 0];
}

static void write_leaks(struct render *render) {
    const struct ledger_header *header = render->header;
    bool done = header->ending == ENDING_EXIT && header->leak_scan == SCAN_DONE;
    json_writer_open(&render->json, "leak_scan", '{');
    json_writer_string(&render->json, "status", leak_scan_status(header));
    json_writer_bool(&render->json, "wide", done && header->leak_scan_wide);
    json_writer_close(&render->json, '}');
    if (!done)
        return;
    render_open_table(render, "leaks", "thread stack root count bytes");
    LEDGER_EACH (render->view, RECORD_LEAKS, const struct ledger_leaks, row) {
        if (!row->count || !render_has_thread(render, &row->head))
            continue;
        render_open_row(render, &row->head);
        json_writer_number(&render->json, NULL, row->root == LEAK_DIRECT ? -1 : render_stack(render, row->root));
        RENDER_CLOSE_ROW(render, row->count, row->bytes);
    }
    render_close_table(render);
}

void render_memory(struct render *render) {
    write_heap(render);
    write_mappings(render);
    if (render->header->settings.events & (EVENT_HEAP | EVENT_MMAP))
        render_timeline(render);
    if (render->header->settings.events & EVENT_LEAKS)
        write_leaks(render);
}
