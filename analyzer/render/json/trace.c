/* --trace: Chrome's trace-event JSON, for Perfetto. Times are microseconds from the start of the run. */
#include "analyzer/base/progress.h"
#include "analyzer/figures/locks.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/json/parts.h"

struct trace {
    struct view *view;
    FILE *out;
    int64_t event_count;
};

static double microseconds(int64_t time_ns) {
    return (double)time_ns / 1000;
}

/* Takes `rest`, the event's other keys. */
static void emit(struct trace *trace, const char *phase, const char *name, const struct thread *thread, int64_t time_ns,
                 json_t *rest) {
    const struct process *process = thread->process;
    g_autoptr(json_t) event = json_pack("{ss ss sI sI sf}", "ph", phase, "name", name, "pid", (json_int_t)process->pid,
                                        "tid", (json_int_t)(thread->tid ?: process->pid), "ts",
                                        microseconds(quantity_add(process->offset_ns, time_ns)));
    json_object_update_new(event, rest);
    fputs(trace->event_count++ ? ",\n" : "\n", trace->out);
    json_part_dump(event, JSON_COMPACT | JSON_REAL_PRECISION(15), trace->out);
}

static void emit_name(struct trace *trace, const char *what, const struct thread *thread, const char *name) {
    emit(trace, "M", what, thread, 0, json_pack("{ss s{ss}}", "cat", "__metadata", "args", "name", name));
}

/* Perfetto ties each end of an arrow to the slice that it lies in, and Chrome's tools to one that starts then. */
static void emit_arrow(struct trace *trace, const struct slice *slice, int64_t end_ns) {
    const struct thread *from = process_thread(slice->thread->process, slice->cause_thread);
    if (slice->cause_thread == NONE || slice->cause_stack == NONE || slice->unfinished ||
        !view_keeps_thread(trace->view, from))
        return;
    const char *name = kind_is_lock(slice->kind) ? "hand over" : "wake";
    int64_t time_ns = MAX(end_ns - 2, slice->start_ns);
    json_int_t id = trace->event_count;
    emit(trace, "X", name, from, time_ns,
         json_pack("{ss si s{so}}", "cat", "cause", "dur", 0, "args", "stack",
                   json_part_functions(trace->view, from->process, slice->cause_stack)));
    emit(trace, "s", name, from, time_ns, json_pack("{ss sI}", "cat", "cause", "id", id));
    emit(trace, "X", "resume", slice->thread, time_ns + 1, json_pack("{ss si s{}}", "cat", "cause", "dur", 0, "args"));
    emit(trace, "f", name, slice->thread, time_ns + 1, json_pack("{ss sI ss}", "cat", "cause", "id", id, "bp", "e"));
}

static bool has_stack(const struct slice *slice) {
    return !slice->scope && slice->stack != MARKER_UNKNOWN && slice->stack != slice->thread->process->unknown_stack;
}

static char *name_slice(struct view *view, const struct slice *slice) {
    if (slice->scope || !has_stack(slice))
        return g_strdup(slice->scope ?: slice->kind == KIND_OTHER ? "outside wrapped calls" : kinds[slice->kind].name);
    return g_strdup_printf("%s in %s", slices_call(slice),
                           view_function_label(view, view_site(view, slice->thread->process, slice->stack)->function));
}

static json_t *describe_slice(struct view *view, const struct slice *slice) {
    const struct process *process = slice->thread->process;
    json_t *args = json_object();
    if (has_stack(slice))
        json_object_set_new(args, "stack", json_part_functions(view, process, slice->stack));
    if (!slice_is_wait(slice))
        return args;
    struct cause cause = slices_cause(slice);
    json_object_update_new(args, json_pack("{ss ss* so}", "kind", kinds[slice->kind].name, "lock",
                                           kind_is_lock(slice->kind) ? locks_name(view, process, slice->lock) : NULL,
                                           "cause", json_part_cause(view, &cause)));
    if (slice->unfinished)
        json_object_set_new(args, "unfinished", json_true());
    else if (slice->ran_ns || slice->blocked_ns || slice->alloc_bytes)
        json_object_set_new(args, "before",
                            json_pack("{sI sI sI}", "cpu_ns", (json_int_t)slice->ran_ns, "blocked_ns",
                                      (json_int_t)slice->blocked_ns, "alloc_bytes", (json_int_t)slice->alloc_bytes));
    return args;
}

static bool is_gap(const struct slice *slice) {
    return !slice->scope && (slice->kind == KIND_RUNNING || (slice->kind == KIND_OTHER && !has_stack(slice)));
}

/* The slices of a track must nest. Clocks and samples miss that by a little, and a gap that lies across a scope's edge
 * by much, so the end of a slice is cut to that of the one around it, and a gap also where a scope begins that outlasts
 * it. */
static int64_t fit_end_ns(const struct slice *slice, const struct slice *after_last, GArray *open_ends) {
    int64_t end_ns = slice_end_ns(slice) - 1; /* no two edges meet, since a reader adds in floating point */
    while (open_ends->len && g_array_index(open_ends, int64_t, open_ends->len - 1) < slice->start_ns)
        g_array_set_size(open_ends, open_ends->len - 1);
    if (open_ends->len)
        end_ns = MIN(end_ns, g_array_index(open_ends, int64_t, open_ends->len - 1) - 1);
    for (const struct slice *next = slice + 1;
         !slice->scope && next < after_last && next->thread == slice->thread && next->start_ns < end_ns; next++)
        if (slice_end_ns(next) > end_ns && (is_gap(slice) || !is_gap(next)))
            end_ns = next->start_ns - 1;
    end_ns = MAX(end_ns, slice->start_ns);
    g_array_append_val(open_ends, end_ns);
    return end_ns;
}

static void emit_slices(struct trace *trace, const struct process *process) {
    g_autoptr(GArray) open_ends = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const struct thread *thread = NULL;
    ARRAY_EACH (const struct slice, process->slices, slice) {
        if (!view_keeps_thread(trace->view, slice->thread) ||
            (!slice->scope && !view_keeps_stack(trace->view, process, slice->stack)))
            continue;
        if (slice->thread != thread)
            g_array_set_size(open_ends, 0);
        thread = slice->thread;
        int64_t end_ns =
            fit_end_ns(slice, &g_array_index(process->slices, struct slice, process->slices->len), open_ends);
        g_autofree char *name = name_slice(trace->view, slice);
        const char *category = slice->scope ? "scope" : is_gap(slice) ? "gap" : "wait";
        emit(trace, "X", name, thread, slice->start_ns,
             json_pack("{ss sf so}", "cat", category, "dur", microseconds(end_ns - slice->start_ns), "args",
                       describe_slice(trace->view, slice)));
        emit_arrow(trace, slice, end_ns);
    }
}

static void emit_counter(struct trace *trace, const struct process *process, const char *name, int64_t time_ns,
                         int64_t bytes) {
    emit(trace, "C", name, &process->nobody, time_ns,
         json_pack("{ss s{sI}}", "cat", "memory", "args", "bytes", (json_int_t)bytes));
}

bool render_trace(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    struct trace trace = {view, out, 0};
    progress_stop();
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    PROCESSES_EACH (view->profile, process) {
        emit_name(&trace, "process_name", &process->nobody, process->program);
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                emit_name(&trace, "thread_name", thread, view_thread_role(view, thread));
        emit_slices(&trace, process);
        for (size_t i = 0; i < process->point_count; i++) {
            const struct point *point = &process->points[i];
            emit_counter(&trace, process, "heap", point->time_ns, point->heap_bytes);
            emit_counter(&trace, process, "mapped", point->time_ns, point->mapped_bytes);
            if (point->rss_bytes)
                emit_counter(&trace, process, "rss", point->time_ns, point->program_rss_bytes);
        }
    }
    fputs("\n]}\n", out);
    return true;
}
