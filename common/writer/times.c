/* The profile's slices and history. */
#include "common/sys.h"
#include "common/writer/parts.h"

static void open_table(struct render *render, const char *name, const char *const *columns, size_t count) {
    json_writer_open(&render->json, name, '{');
    json_writer_open(&render->json, "columns", '[');
    for (size_t i = 0; i < count; i++)
        json_writer_string(&render->json, NULL, columns[i]);
    json_writer_close(&render->json, ']');
    json_writer_open(&render->json, "rows", '[');
}

static bool copy_slice(const struct render *render, const struct ledger_slice *stored, struct ledger_slice *slice) {
    uint64_t start_ns = __atomic_load_n(&stored->start_ns, __ATOMIC_ACQUIRE);
    *slice = *stored;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return start_ns >= render->header->start_ns && start_ns == __atomic_load_n(&stored->start_ns, __ATOMIC_RELAXED) &&
           slice->head.thread < render->thread_count;
}

static void open_row(struct render *render, const struct ledger_slice *slice) {
    json_writer_open(&render->json, NULL, '[');
    json_writer_number(&render->json, NULL, slice->head.thread);
    json_writer_number(&render->json, NULL, render_time_ns(render, slice->start_ns));
    json_writer_number(&render->json, NULL, render_amount(render, slice->duration_ns));
}

static void write_slice(struct render *render, const struct ledger_slice *slice) {
    open_row(render, slice);
    json_writer_string(&render->json, NULL, slice->kind < WAIT_KINDS ? render_wait_kind(slice->kind) : "other");
    const int64_t rest[] = {render_stack(render, slice->head.stack),
                            render_lock_group(render, slice->lock_group),
                            slice->holding != 0,
                            slice->cause_thread <= render->thread_count ? slice->cause_thread - 1 : -1,
                            render_stack(render, slice->cause_stack) ?: -1,
                            slice->cause_stack ? slice->cause_per_mille : 0,
                            slice->ran_us,
                            slice->blocked_us,
                            render_amount(render, slice->alloc_bytes)};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        json_writer_number(&render->json, NULL, rest[i]);
    json_writer_close(&render->json, ']');
}

void render_slices(struct render *render) {
    static const char *const columns[] = {"thread", "start_ns",   "duration_ns",  "kind",        "stack",
                                          "lock",   "holding",    "cause_thread", "cause_stack", "cause_per_mille",
                                          "ran_us", "blocked_us", "alloc_bytes"};
    static const char *const scope_columns[] = {"thread", "start_ns", "duration_ns", "name"};
    struct ledger_slice slice;
    open_table(render, "slices", columns, COUNT_OF(columns));
    LEDGER_EACH (render->view, RECORD_SLICE, const struct ledger_slice, stored)
        if (copy_slice(render, stored, &slice) && slice.kind != SLICE_SCOPE)
            write_slice(render, &slice);
    render_close_table(render);
    if (!render_has_counters(render))
        return;
    open_table(render, "scopes", scope_columns, COUNT_OF(scope_columns));
    LEDGER_EACH (render->view, RECORD_SLICE, const struct ledger_slice, stored) {
        if (!copy_slice(render, stored, &slice) || slice.kind != SLICE_SCOPE)
            continue;
        open_row(render, &slice);
        render_text_at(render, NULL, slice.head.stack);
        json_writer_close(&render->json, ']');
    }
    render_close_table(render);
}

static void write_gain(struct render *render, const struct ledger_row_gain *entry, enum flow flow) {
    static const uint8_t kinds[FLOWS] = {RECORD_SITE,  RECORD_WAITS, RECORD_WAITS,
                                         RECORD_BLAME, RECORD_CPU,   RECORD_WALL};
    const struct ledger_record *row = ledger_view_at(render->view, entry->row, kinds[flow], LEDGER_CELL_BYTES);
    if (!row || ledger_flow_of(row) != flow)
        return;
    const struct waits_row *waits = (const void *)row;
    const struct blame_row *blame = (const void *)row;
    uint32_t thread = flow == FLOW_BLAME && blame->holder_thread ? blame->holder_thread - 1 : row->thread;
    int64_t key = -1;
    if (flow == FLOW_WAITS)
        key = entry->is_site ? -1 : render_stack(render, waits->waker_stack) ?: -1;
    else if (flow == FLOW_LOCK_WAITS || flow == FLOW_BLAME)
        key = render_lock_group(render, flow == FLOW_BLAME ? blame->lock : waits->lock);
    if (thread < render->thread_count)
        JSON_WRITER_ROW(&render->json, entry->is_site ? -1 : (int64_t)thread, render_stack(render, row->stack), key,
                        render_amount(render, entry->gain.amount), render_amount(render, entry->gain.count));
}

static void write_period(struct render *render, const struct ledger_period *period) {
    static const char *const names[] = {SCHEMA_FLOWS(SCHEMA_NAME)};
    struct json_writer *json = &render->json;
    int64_t start_ns = render_time_ns(render, period->start_ns);
    int64_t end_ns = render_time_ns(render, period->end_ns);
    if (end_ns <= start_ns) /* it lies before the process's start */
        return;
    json_writer_open(json, NULL, '{');
    json_writer_number(json, "start_ns", start_ns);
    json_writer_number(json, "end_ns", end_ns);
    for (unsigned flow = 0; flow < FLOWS; flow++) {
        const struct ledger_gain *total = &period->totals[flow];
        if (!total->amount && !total->count)
            continue;
        json_writer_open(json, names[flow], '[');
        JSON_WRITER_ROW(json, render_amount(render, total->amount), render_amount(render, total->count));
        for (unsigned i = 0; i < ledger_period_rows(&period->head); i++)
            write_gain(render, &period->rows[i], flow);
        json_writer_close(json, ']');
    }
    json_writer_close(json, '}');
}

void render_history(struct render *render) {
    enum { MAX_PERIODS = 1000 };
    unsigned count = 0;
    json_writer_open(&render->json, "history", '[');
    LEDGER_EACH (render->view, RECORD_PERIOD, const struct ledger_period, period)
        if (period->end_ns > period->start_ns && count++ < MAX_PERIODS)
            write_period(render, period);
    json_writer_close(&render->json, ']');
}
