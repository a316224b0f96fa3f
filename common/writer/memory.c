/* The profile's heap and leak scan. */
#include "common/holdings.h"
#include "common/writer/parts.h"

void render_peak_error(struct render *render) {
    const struct ledger_peak *peak = &render->header->peak;
    int64_t for_peak = render->for_peak = ledger_stamp_peak_bytes(peak->stamp);
    uint64_t live_bytes = 0;
    uint64_t peak_bytes = 0;
    uint32_t steps = render->view->cells;
    LEDGER_EACH (render->view, RECORD_SITE, const struct ledger_site, site) {
        struct holding balance = holdings_of_site(render->view, site, for_peak, &steps);
        live_bytes += balance.live_bytes > 0 ? (uint64_t)balance.live_bytes : 0;
        peak_bytes += balance.peak_bytes > 0 ? (uint64_t)balance.peak_bytes : 0;
    }
    /* A peak is noted at the first free after it, which may not have come. */
    render->peak_is_now = live_bytes > peak_bytes;
    uint64_t shown_bytes = render->peak_is_now ? live_bytes : peak_bytes;
    uint64_t shortfall_bytes = (uint64_t)for_peak > shown_bytes ? (uint64_t)for_peak - shown_bytes : 0;
    json_writer_number(&render->json, "peak_error_bytes",
                       render_amount(render, (uint64_t)peak->error_bytes + shortfall_bytes));
}

void render_heap_rows(struct render *render) {
    uint32_t steps = render->view->cells;
    LEDGER_EACH (render->view, RECORD_SITE, const struct ledger_site, site) {
        struct holding balance = holdings_of_site(render->view, site, render->for_peak, &steps);
        const struct heap_row row = {
            .head = site->head,
            .alloc_count = site->alloc_count,
            .alloc_bytes = site->alloc_bytes,
            .live_count = (uint64_t)balance.live_count,
            .live_bytes = (uint64_t)balance.live_bytes,
            .peak_bytes = (uint64_t)(render->peak_is_now ? balance.live_bytes : balance.peak_bytes),
            .temp_count = site->temp_count,
        };
        render_row(render, &row.head);
    }
}

/* A scan of the running process says nothing of its end. */
static bool has_live_scan(const struct ledger_header *header) {
    return header->ending == ENDING_RUNNING && header->scan_ns;
}

static enum ledger_scan scan_status(const struct ledger_header *header) {
    if (header->ending == ENDING_EXEC)
        return SCAN_EXEC;
    bool is_final = (header->ending == ENDING_EXIT || header->ending == ENDING_SIGNAL) && !header->scan_ns;
    return (is_final || has_live_scan(header)) && header->leak_scan < SCANS ? header->leak_scan : SCAN_NOT_BEGUN;
}

static bool has_scan(const struct ledger_header *header, enum ledger_event event) {
    return header->settings.events & event || has_live_scan(header);
}

bool render_has_leaks(const struct render *render) {
    return has_scan(render->header, EVENT_LEAKS) && scan_status(render->header) == SCAN_DONE;
}

bool render_has_retention(const struct render *render) {
    return has_scan(render->header, EVENT_RETENTION) && scan_status(render->header) == SCAN_DONE;
}

/* The scan may run in a copy of the process, which cannot add frames, so those of globals follow the ledger's own. */
static void write_retainers(struct render *render) {
    struct json_writer *json = &render->json;
    uint32_t count = 0;
    json_writer_open(json, "retainers", '[');
    LEDGER_EACH (render->view, RECORD_RETAINER, const struct ledger_retainer, row) {
        int64_t frame = row->global.module ? (int64_t)(render->frame_count ?: 1) + render->root_count++ : -1;
        JSON_WRITER_ROW(json, row->parent <= count ? (int64_t)row->parent - 1 : -1,
                        render_stack(render, row->head.stack), frame,
                        row->thread <= render->thread_count ? (int64_t)row->thread - 1 : -1,
                        render_amount(render, row->count), render_amount(render, row->bytes));
        count++;
    }
    json_writer_close(json, ']');
}

static void write_suppressions(struct render *render) {
    bool any = false;
    LEDGER_EACH (render->view, RECORD_SUPPRESSION, const struct ledger_suppression, entry) {
        if (!any)
            json_writer_open(&render->json, "suppressions", '[');
        any = true;
        render_text_at(render, NULL, entry->line);
    }
    if (any)
        json_writer_close(&render->json, ']');
}

void render_leak_scan(struct render *render) {
    static const char *const names[] = {SCHEMA_SCANS(SCHEMA_NAME)};
    const struct ledger_header *header = render->header;
    if (!has_scan(header, EVENT_LEAKS))
        return;
    json_writer_open(&render->json, "leak_scan", '{');
    json_writer_string(&render->json, "status", names[scan_status(header)]);
    json_writer_bool(&render->json, "wide", render_has_leaks(render) && header->leak_scan_wide);
    if (has_live_scan(header)) {
        json_writer_number(&render->json, "time_ns", render_time_ns(render, header->scan_ns));
        json_writer_number(&render->json, "pause_ns", render_amount(render, header->scan_pause_ns));
    }
    write_suppressions(render);
    json_writer_close(&render->json, '}');
    if (render_has_retention(render))
        write_retainers(render);
}
