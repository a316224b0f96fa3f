/* The profile's timeline: the points that the library took, and one for the moment that the profile shows. */
#include "common/holdings.h"
#include "common/writer/parts.h"

#include <string.h>

static struct ledger_point last_point(const struct render *render) {
    const struct ledger_header *header = render->header;
    struct ledger_point point = {.time_ns = header->end_ns};
    if (header->resident_ns == header->end_ns)
        point.resident = header->resident;
    int64_t about_bytes = (int64_t)((uint64_t)header->peak.live_bytes + (uint64_t)header->mapped_bytes);
    holdings_add_heap(render->view, false, about_bytes, &point);
    if (header->mapped_bytes)
        holdings_add_mappings(render->view, about_bytes, &point);
    return point;
}

static void write_point(struct render *render, const struct ledger_point *point) {
    struct json_writer *json = &render->json;
    json_writer_open(json, NULL, '{');
    json_writer_number(json, "time_ns", render_time_ns(render, point->time_ns));
    json_writer_number(json, "heap_bytes", render_amount(render, (uint64_t)point->heap_bytes));
    json_writer_number(json, "mapped_bytes", render_amount(render, (uint64_t)point->mapped_bytes));
    json_writer_number(json, "rss_bytes", render_amount(render, point->resident.bytes));
    json_writer_number(json, "file_bytes",
                       render_amount(render, point->resident.shared_bytes - point->resident.ledger_bytes));
    if (point->resident.memory_file_bytes > point->resident.ledger_bytes)
        json_writer_number(json, "shared_bytes",
                           render_amount(render, point->resident.memory_file_bytes - point->resident.ledger_bytes));
    json_writer_number(json, "profiler_bytes",
                       render_amount(render, point->resident.ledger_bytes + point->resident.arena_bytes));
    for (uint32_t mapped = 0; mapped <= 1; mapped++) {
        json_writer_open(json, mapped ? "mapped_stacks" : "heap_stacks", '[');
        for (const struct ledger_share *share = point->shares; share < point->shares + LEDGER_SHARES; share++)
            if (share->bytes > 0 && share->mapped == mapped)
                JSON_WRITER_ROW(json, render_stack(render, share->stack), share->bytes);
        json_writer_close(json, ']');
    }
    json_writer_close(json, '}');
}

static void write_census(struct render *render, const struct ledger_census *census) {
    static const char *const lists[] = {SCHEMA_SHARES(SCHEMA_NAME)};
    struct json_writer *json = &render->json;
    json_writer_open(json, NULL, '{');
    json_writer_number(json, "time_ns", render_time_ns(render, census->time_ns));
#define WRITE_FIGURE(name) json_writer_number(json, #name, render_amount(render, census->name));
    SCHEMA_CENSUS(WRITE_FIGURE)
    for (uint32_t kind = 0; kind < SHARE_KINDS; kind++) {
        json_writer_open(json, lists[kind], '[');
        for (const struct ledger_share *share = census->shares; share < census->shares + LEDGER_CENSUS_SHARES; share++)
            if (share->bytes > 0 && share->mapped == kind)
                JSON_WRITER_ROW(json, render_stack(render, share->stack), share->bytes);
        json_writer_close(json, ']');
    }
    json_writer_close(json, '}');
}

/* A row for each run of pages whose notes agree under the mask. */
static void write_page_runs(struct render *render, const char *name, uint32_t mask) {
    json_writer_open(&render->json, name, '[');
    LEDGER_EACH (render->view, RECORD_PAGES, const struct ledger_pages, pages) {
        for (uint64_t first = 0, end = 1; first < LEDGER_PAGES_PER_RECORD; first = end++) {
            uint32_t note = pages->notes[first] & mask;
            while (end < LEDGER_PAGES_PER_RECORD && (pages->notes[end] & mask) == note)
                end++;
            int64_t address = render_amount(render, pages->address + first * pages->page_bytes);
            int64_t bytes = render_amount(render, (end - first) * pages->page_bytes);
            if (note == LEDGER_PAGE_WRITTEN)
                JSON_WRITER_ROW(&render->json, address, bytes);
            else if (note)
                JSON_WRITER_ROW(&render->json, address, bytes,
                                note - 1 == MARKER_UNKNOWN ? -1 : (int64_t)render_stack(render, note - 1));
        }
    }
    json_writer_close(&render->json, ']');
}

static void write_pages(struct render *render) {
    uint32_t cursor = 0;
    if (!ledger_view_next(render->view, &cursor, RECORD_PAGES, sizeof(struct ledger_pages)))
        return;
    json_writer_open(&render->json, "pages", '{');
    write_page_runs(render, "owners", ~LEDGER_PAGE_WRITTEN);
    write_page_runs(render, "written", LEDGER_PAGE_WRITTEN);
    json_writer_number(&render->json, "fault_bytes", render_amount(render, render->header->fault_bytes));
    json_writer_close(&render->json, '}');
}

void render_timeline(struct render *render) {
    unsigned count = 0;
    json_writer_open(&render->json, "timeline", '[');
    LEDGER_EACH (render->view, RECORD_POINT, const struct ledger_point, stored) {
        struct ledger_point point = *stored;
        if (!point.time_ns || point.time_ns > render->header->end_ns || count++ > LEDGER_POINTS)
            continue;
        if (point.is_heap_peak) {
            memset(point.shares, 0, sizeof(point.shares));
            holdings_add_heap(render->view, true, render->for_peak, &point);
        }
        write_point(render, &point);
    }
    struct ledger_point last = last_point(render);
    write_point(render, &last);
    json_writer_close(&render->json, ']');
    count = 0;
    json_writer_open(&render->json, "censuses", '[');
    LEDGER_EACH (render->view, RECORD_CENSUS, const struct ledger_census, census)
        if (census->time_ns && count++ < LEDGER_POINTS)
            write_census(render, census);
    json_writer_close(&render->json, ']');
    write_pages(render);
}
