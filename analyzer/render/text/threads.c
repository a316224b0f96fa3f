/* The text report's tables of threads: where their time went, and what they wait in now. */
#include "analyzer/figures/threads.h"
#include "analyzer/base/words.h"
#include "analyzer/causes/hangs.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"

#include <inttypes.h>
#include <string.h>

enum { USUAL_ROWS = 8 };

static int compare_activity(const void *left, const void *right) {
    const struct thread_summary *a = left, *b = right;
    return quantity_descending(a->lifetime_ns - a->idle_ns, b->lifetime_ns - b->idle_ns);
}

static void add_time(struct grid *grid, int64_t time_ns) {
    grid_text(grid, quantity_or_unknown(UNIT_NS, time_ns).text);
}

static void add_thread(struct view *view, struct grid *grid, const struct thread_summary *summary, bool has_heap) {
    grid_row(grid, STYLE_PLAIN);
    if (summary->count > 1)
        grid_cell(grid, "%s x%" PRId64, view_thread_role(view, summary->thread), summary->count);
    else
        grid_cell(grid, "%s/%" PRId64, view_thread_role(view, summary->thread), summary->thread->tid);
    add_time(grid, summary->lifetime_ns);
    add_time(grid, summary->cpu_ns);
    add_time(grid, summary->runqueue_ns);
    const struct process *process = summary->thread->process;
    bool has_waits = process_has_event(process, "blocking") || process_has_event(process, "locks");
    add_time(grid, has_waits ? summary->blocked_ns - summary->idle_ns : -1);
    add_time(grid, has_waits ? summary->idle_ns : -1);
    add_time(grid, summary->unexplained_ns);
    grid_text(grid, has_heap ? BYTES_TEXT(summary->totals[METRIC_ALLOC_BYTES]) : "");
}

void text_threads(struct view *view, const struct printer *printer) {
    static const char *const titles[] = {"thread",  "lifetime", "on CPU",      "run queue",
                                         "stalled", "idle",     "unexplained", "allocated"};
    g_autoptr(GArray) threads = threads_summarise(view);
    unsigned limit = text_limit(view, USUAL_ROWS);
    g_autoptr(GArray) rows =
        threads->len > limit && !view->options.per_thread ? threads_group(view, threads) : g_array_ref(threads);
    if (!rows->len)
        return;
    g_autofree char *remark = NULL;
    if (rows->len > limit) {
        g_array_sort(rows, compare_activity);
        remark = g_strdup_printf("the %u busiest of %s", limit, COUNT_TEXT(rows->len));
    }
    printer_heading(printer, "Threads", remark);
    struct grid *grid = grid_create("Lrrrrrrr");
    grid_header(grid, titles);
    bool has_heap = samples_total(view, &metrics[METRIC_ALLOC_BYTES]);
    for (unsigned i = 0; i < MIN(rows->len, limit); i++)
        add_thread(view, grid, &g_array_index(rows, struct thread_summary, i), has_heap);
    grid_finish(grid, printer);
}

/* Threads that hold a lock or wait for one come first. */
static int urgency(const struct thread *thread) {
    return (thread->hold_count ? 2 : 0) + kind_is_lock(thread->waiting.kind);
}

static int compare_urgency(const void *left, const void *right) {
    return urgency(*(struct thread *const *)right) - urgency(*(struct thread *const *)left);
}

static void add_detail(struct grid *grid, const char *text) {
    grid_row(grid, STYLE_DIM);
    grid_text(grid, "");
    grid_text(grid, "");
    grid_cell(grid, "  %s", text);
}

static void add_relations(struct view *view, struct grid *grid, const struct hangs *hangs,
                          const struct thread *thread) {
    g_autoptr(GString) text = g_string_new(NULL);
    const struct thread *blocker = hangs_blocker(hangs, thread);
    const char *lock = hangs_awaited(hangs, view, thread);
    bool awaits_end = thread->waiting.kind == KIND_JOIN || thread->waiting.kind == KIND_CHILD;
    if (lock || blocker)
        g_string_printf(text, "waits for %s", lock ?: awaits_end ? "the end of " : "");
    if (blocker)
        g_string_append_printf(text, "%s%s/%" PRId64, lock ? ", held by " : "", view_thread_role(view, blocker),
                               blocker->tid);
    if (text->len)
        add_detail(grid, text->str);

    g_autoptr(GPtrArray) held = g_ptr_array_new();
    for (size_t i = 0; i < thread->hold_count; i++)
        g_ptr_array_add(held, (void *)hangs_held_name(hangs, view, thread, &thread->holds[i]));
    g_autofree char *list = words_list(held, 3);
    g_string_printf(text, "holds %s", list);
    if (held->len)
        add_detail(grid, text->str);
}

static void add_waiting_thread(struct view *view, struct grid *grid, const struct thread *thread) {
    grid_row(grid, STYLE_PLAIN);
    grid_cell(grid, "%s/%" PRId64, view_thread_role(view, thread), thread->tid);
    if (thread->waiting.kind == KIND_RUNNING) {
        grid_text(grid, "");
        grid_text(grid, thread->ended ? "ended" : "running");
        return;
    }
    const struct location *path[2];
    size_t count = view_site_path(view, thread->process, thread->waiting.stack, path, G_N_ELEMENTS(path));
    grid_text(grid, TIME_TEXT(thread_waiting_ns(thread)));
    grid_cell(grid, "%s in %s%s%s",
              process_wrapped_call(thread->process, thread->waiting.stack) ?: kinds[thread->waiting.kind].name,
              view_place(view, path[0]), count > 1 ? " < " : "", count > 1 ? view_place(view, path[1]) : "");
}

void text_waiting_threads(struct view *view, const struct printer *printer) {
    static const char *const titles[] = {"thread", "for", "in"};
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    bool live = false;
    PROCESSES_EACH (view->profile, process) {
        live |= strcmp(process->ending.kind, "running") == 0;
        THREADS_EACH (process, thread)
            if (process_was_interrupted(process) && view_keeps_thread(view, thread) &&
                (thread->waiting.kind != KIND_RUNNING || thread->hold_count))
                g_ptr_array_add(threads, (void *)thread);
    }
    if (!threads->len)
        return;
    g_ptr_array_sort(threads, compare_urgency);
    unsigned limit = text_limit(view, USUAL_ROWS);
    g_autofree char *remark =
        threads->len > limit ? g_strdup_printf("%u of %s threads; --top shows more", limit, COUNT_TEXT(threads->len))
                             : NULL;
    printer_heading(printer, live ? "Waiting now" : "Waiting at the end", remark);
    g_autoptr(Hangs) hangs = hangs_find(view);
    struct grid *grid = grid_create("lrL");
    grid_header(grid, titles);
    for (unsigned i = 0; i < MIN(threads->len, limit); i++) {
        add_waiting_thread(view, grid, threads->pdata[i]);
        add_relations(view, grid, hangs, threads->pdata[i]);
    }
    grid_finish(grid, printer);
}
