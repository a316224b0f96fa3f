/* --counters, and the text report's section on them. */
#include "analyzer/figures/counters.h"
#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"

#include <inttypes.h>

static void add_cell(struct grid *grid, bool applies, enum unit unit, int64_t value) {
    grid_text(grid, applies ? quantity_format(unit, value).text : "");
}

/* What was not recorded stays blank: zero would be a claim. */
static void add_row(struct grid *grid, const struct profile *profile, const struct counter *counter) {
    bool timed = counter->scopes, pool = counter->pool_alloc_count;
    bool knows_blocked = counter->blocked_ns || metric_recorded(&metrics[METRIC_BLOCKED], profile);
    bool knows_heap = metric_recorded(&metrics[METRIC_ALLOC_BYTES], profile);
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, counter->name);
    add_cell(grid, true, UNIT_COUNT, counter_calls(counter));
    add_cell(grid, timed, UNIT_NS, counter->time_ns);
    add_cell(grid, timed, UNIT_NS, counter_mean_ns(counter));
    add_cell(grid, timed, UNIT_NS, counter->max_ns);
    add_cell(grid, timed && knows_blocked, UNIT_NS, counter->blocked_ns);
    add_cell(grid, (timed && knows_heap) || pool, UNIT_BYTES, counter_alloc_bytes(counter));
    add_cell(grid, pool, UNIT_BYTES, counter->pool_live_bytes);
    add_cell(grid, counter->unfinished, UNIT_COUNT, counter->unfinished);
}

static void print_table(const struct view *view, const struct printer *printer, const struct counter *counters,
                        unsigned count, unsigned usual_limit) {
    static const char *const titles[] = {"counter", "calls",     "time",      "mean",      "longest",
                                         "blocked", "allocated", "pool live", "unfinished"};
    struct grid *grid = grid_create("Lrrrrrrrr");
    grid_header(grid, titles);
    unsigned shown = MIN(count, text_limit(view, usual_limit));
    for (unsigned i = 0; i < shown; i++)
        add_row(grid, view->profile, &counters[i]);
    if (shown < count) {
        grid_row(grid, STYLE_DIM);
        grid_cell(grid, "%s more", COUNT_TEXT(count - shown));
    }
    grid_finish(grid, printer);
}

static void print_sums(const struct view *view, const struct printer *printer, const GArray *counters, unsigned limit) {
    g_autoptr(GArray) sums = counters_by_name(counters);
    print_table(view, printer, &g_array_index(sums, struct counter, 0), sums->len, limit);
}

void text_counters(struct view *view, const struct printer *printer) {
    enum { USUAL_ROWS = 12 };
    g_autoptr(GArray) counters = counters_by_thread(view);
    if (!counters->len || view->options.focus || view->options.ignore)
        return;
    printer_heading(printer, "Counters", "--counters has each thread's");
    print_sums(view, printer, counters, USUAL_ROWS);
}

static void print_thread_heading(struct view *view, const struct printer *printer, const struct thread *thread) {
    g_autofree char *title = g_strconcat("Thread ", view_thread_role(view, thread), NULL);
    g_autoptr(GString) remark = g_string_new(NULL);
    g_string_printf(remark, "tid %" PRId64, thread->tid);
    if (thread->count > 1)
        g_string_append_printf(remark, " and %s more", COUNT_TEXT(thread->count - 1));
    if (view->profile->processes->len > 1)
        g_string_append_printf(remark, ", in %s (pid %" PRId64 ")", thread->process->program, thread->process->pid);
    printer_heading(printer, title, remark->str);
}

static void explain_no_data(const struct view *view) {
    bool has_any = false;
    PROCESSES_EACH (view->profile, process)
        has_any |= process->counter_count > 0;
    if (has_any && view->options.threads)
        error_print("no counters in the threads that --thread names");
    else
        error_print("no counters: mark functions with PROF_FUNCTION() from prof.h, and compile with -DPROF_ENABLE");
}

bool render_counter_tables(struct view *view, FILE *out, GError **error) {
    if (view->options.focus || view->options.ignore)
        return error_set(error, "counters are kept by thread, not by stack, so --focus and --ignore cannot apply");
    g_autoptr(GArray) counters = counters_by_thread(view);
    progress_clear();
    if (!counters->len) {
        explain_no_data(view);
        return true;
    }
    struct printer printer = printer_open(out);
    printer.keeps_names = view->options.full_names;
    text_title(view, &printer);
    const struct counter *first = &g_array_index(counters, struct counter, 0), *end = first + counters->len;
    for (const struct counter *from = first, *to = first; from < end; from = to) {
        while (to < end && to->thread == from->thread)
            to++;
        print_thread_heading(view, &printer, from->thread);
        print_table(view, &printer, from, (unsigned)(to - from), G_MAXUINT);
    }
    if (first->thread != end[-1].thread) {
        printer_heading(&printer, "All threads", NULL);
        print_sums(view, &printer, counters, G_MAXUINT);
    }
    return true;
}
