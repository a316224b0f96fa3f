/* The text report's table of locks, and who waited for and held the worst of them. */
#include "analyzer/figures/locks.h"
#include "analyzer/figures/sites.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"

static void add_lock(struct grid *grid, const struct lock_summary *lock) {
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, TIME_TEXT(lock->wait_ns));
    grid_text(grid, quantity_or_unknown(UNIT_COUNT, locks_acquired(lock)).text);
    grid_text(grid, COUNT_TEXT(lock->contended));
    grid_text(grid, TIME_TEXT(lock->wait_ns / MAX(lock->contended, 1)));
    static const int percents[] = {50, 95, 99};
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++)
        grid_text(grid, quantity_or_unknown(UNIT_NS, locks_percentile_ns(lock, percents[i])).text);
    grid_text(grid, quantity_or_unknown(UNIT_NS, locks_longest_wait_ns(lock)).text);
    grid_text(grid, lock->name);
}

static void add_parties(struct view *view, struct grid *grid, const GArray *samples, bool holders) {
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    int64_t total_ns = sites_total(sites);
    for (unsigned i = 0; i < MIN(sites->len, text_limit(view, 2)); i++) {
        const struct site *site = sites->pdata[i];
        if (i && site->value < total_ns / 50 && !view->options.top)
            break;
        grid_row(grid, STYLE_PLAIN);
        grid_text(grid, i ? "" : holders ? "  holder" : "  waiter");
        grid_text(grid, SHARE_TEXT(site->value, total_ns));
        const struct sample *sample = site_heaviest(site);
        const struct location *path[2];
        size_t count = view_site_path(view, sample->thread->process, sample->stack, path, G_N_ELEMENTS(path));
        grid_cell(grid, "%s%s%s", site->place, count > 1 ? " < " : "", count > 1 ? view_place(view, path[1]) : "");
        if (holders && site->location->function->kind != FUNCTION_MARKER)
            grid_text(grid, site->kind == KIND_RUNNING ? "ran, then unlocked here" : kinds[site->kind].past);
    }
}

static void print_parties(struct view *view, const struct lock_summary *lock, const struct printer *printer) {
    printer_print(printer, STYLE_BOLD, "  %s", lock->name);
    if (lock->instances > 1)
        printer_print(printer, STYLE_DIM, "  %s locks", COUNT_TEXT(lock->instances));
    if (lock->hold.count)
        printer_print(printer, STYLE_DIM, "  holds since first contended: mean %s, p99 %s, max %s",
                      TIME_TEXT(histogram_mean(&lock->hold)), TIME_TEXT(histogram_percentile(&lock->hold, 99)),
                      TIME_TEXT(lock->hold.max));
    fputc('\n', printer->out);
    struct grid *grid = grid_create("lrLl");
    add_parties(view, grid, lock->waiters, false);
    add_parties(view, grid, lock->holders, true);
    grid_finish(grid, printer);
}

void text_locks(struct view *view, const struct printer *printer) {
    static const char *const titles[] = {"waited", "acquired", "contended", "mean", "p50", "p95", "p99", "max", "lock"};
    g_autoptr(GPtrArray) locks = locks_summarise(view, true);
    if (!locks->len)
        return;
    unsigned shown = MIN(locks->len, text_limit(view, view->options.metric ? 10 : 5));
    g_autofree char *remark =
        shown < locks->len ? g_strdup_printf("the worst %u of %s contended", shown, COUNT_TEXT(locks->len)) : NULL;
    printer_heading(printer, "Locks", remark);
    struct grid *grid = grid_create("rrrrrrrrL");
    grid_header(grid, titles);
    for (unsigned i = 0; i < shown; i++)
        add_lock(grid, locks->pdata[i]);
    grid_finish(grid, printer);
    if (view_is_filtered(view) || (view->profile->uncut && !view->profile->is_delta))
        printer_sentence(
            printer, STYLE_DIM,
            "Acquisitions and holds are not filtered or cut. Figures shown as ? are not known for this part.");

    int64_t worst_ns = ((const struct lock_summary *)locks->pdata[0])->wait_ns;
    for (unsigned i = 0; i < MIN(shown, text_limit(view, view->options.metric ? 5 : 2)); i++) {
        const struct lock_summary *lock = locks->pdata[i];
        bool matters = lock->wait_ns >= worst_ns / 20 && profile_time_matters(view->profile, lock->wait_ns, 1);
        if (matters || view->options.top || view->options.metric)
            print_parties(view, lock, printer);
    }
}
