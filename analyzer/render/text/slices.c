/* The text report's lists of single waits: the slowest, and the last before a process stopped. */
#include "analyzer/figures/slices.h"
#include "analyzer/base/words.h"
#include "analyzer/causes/hangs.h"
#include "analyzer/figures/locks.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"
#include "analyzer/wording/wording.h"

enum { USUAL_ROWS = 5, LEAST_NS = 1000000, USUAL_OF_STACK = 2 };

static const char *const titles[] = {"at", "for", "thread", "in"};
static const char *const last_titles[] = {"at", "for", "thread", "after CPU", "and heap", "in"};

static void start_wait(struct view *view, struct grid *grid, const struct slice *slice) {
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, MOMENT_TEXT(slices_start_ns(slice)));
    grid_cell(grid, "%s%s", slice->unfinished ? "over " : "", TIME_TEXT(slice->duration_ns));
    grid_text(grid, view_role_label(view, slice->thread));
}

static void add_place(struct view *view, struct grid *grid, const struct slice *slice) {
    const struct process *process = slice->thread->process;
    bool is_lock = kind_is_lock(slice->kind);
    grid_cell(grid, "%s %s %s", view_place(view, view_site(view, process, slice->stack)), is_lock ? "for" : "in",
              is_lock ? locks_name(view, process, slice->lock) : slices_call(slice));
}

static void start_detail(struct grid *grid) {
    grid_row(grid, STYLE_DIM);
    for (size_t i = 1; i < G_N_ELEMENTS(titles); i++)
        grid_text(grid, "");
}

static unsigned count_alike(const GPtrArray *shown, const struct slow_wait *wait) {
    unsigned count = 0;
    for (unsigned i = 0; i < shown->len; i++) {
        const struct slice *other = ((const struct slow_wait *)shown->pdata[i])->slice;
        count += other->stack == wait->slice->stack && other->thread->process == wait->slice->thread->process;
    }
    return count;
}

void text_slowest_waits(struct view *view, const struct printer *printer) {
    g_autoptr(GArray) slowest = slices_slowest(view);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    ARRAY_EACH (const struct slow_wait, slowest, wait)
        if (shown->len < text_limit(view, USUAL_ROWS) && wait->slice->duration_ns >= LEAST_NS &&
            (view->options.top || count_alike(shown, wait) < USUAL_OF_STACK))
            g_ptr_array_add(shown, (void *)wait);
    if (!shown->len)
        return;
    printer_heading(printer, "Slowest waits", "--trace shows them on a timeline");
    struct grid *grid = grid_create("rrlL");
    grid_header(grid, titles);
    for (unsigned i = 0; i < shown->len; i++) {
        const struct slow_wait *wait = shown->pdata[i];
        const char *cause = wording_of_cause(view, wait->slice, &wait->cause);
        start_wait(view, grid, wait->slice);
        add_place(view, grid, wait->slice);
        if (!cause)
            continue;
        start_detail(grid);
        grid_cell(grid, "  %s while %s", SHARE_TEXT(wait->cause.time_ns, wait->slice->duration_ns), cause);
    }
    grid_finish(grid, printer);
}

static int compare_ends(const void *left, const void *right) {
    const struct slice *a = *(struct slice *const *)left, *b = *(struct slice *const *)right;
    return quantity_descending(slices_start_ns(a) + a->duration_ns, slices_start_ns(b) + b->duration_ns);
}

/* A thread's slices are in order, so its last finished wait is the one before the next thread's. */
static void find_last_waits(struct view *view, const struct process *process, GPtrArray *last) {
    const struct thread *known = NULL;
    ARRAY_EACH (const struct slice, process->slices, slice) {
        if (!slice_is_wait(slice) || slice->unfinished || slice->duration_ns < LEAST_NS || slice->thread->ended ||
            !view_keeps_thread(view, slice->thread))
            continue;
        if (slice->thread == known)
            g_ptr_array_set_size(last, (int)last->len - 1);
        g_ptr_array_add(last, (void *)slice);
        known = slice->thread;
    }
}

void text_last_waits(struct view *view, const struct printer *printer) {
    g_autoptr(GPtrArray) last = g_ptr_array_new();
    PROCESSES_EACH (view->profile, process)
        if (process_was_interrupted(process))
            find_last_waits(view, process, last);
    if (!last->len)
        return;
    g_ptr_array_sort(last, compare_ends);
    printer_heading(printer, "Each thread's last long wait that ended", "--trace shows the ones before");
    struct grid *grid = grid_create("rrlrrL");
    grid_header(grid, last_titles);
    for (unsigned i = 0; i < MIN(last->len, text_limit(view, USUAL_ROWS)); i++) {
        const struct slice *slice = last->pdata[i];
        start_wait(view, grid, slice);
        grid_text(grid, TIME_TEXT(slice->ran_ns));
        grid_text(grid, BYTES_TEXT(slice->alloc_bytes));
        add_place(view, grid, slice);
    }
    grid_finish(grid, printer);
}
