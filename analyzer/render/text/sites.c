/* The text report's lists of top sites, each with a pruned tree of its callers. */
#include "analyzer/figures/sites.h"
#include "analyzer/base/words.h"
#include "analyzer/figures/distribution.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/text/sections.h"

/* How much of a list is shown: little in the overview, more under --metric. */
struct detail {
    unsigned sites;
    int least_percent; /* of the list's total, for a site */
    unsigned caller_lines;
    size_t caller_depth;
};

struct list {
    struct view *view;
    const struct metric *metric;
    struct detail detail;
    struct grid *grid;
    int64_t total;
    int room; /* columns for a line of names */
};

static struct detail choose_detail(const struct view *view) {
    struct detail detail = view->options.metric ? (struct detail){10, 0, 5, 8} : (struct detail){3, 1, 2, 4};
    if (view->options.top) {
        detail.sites = (unsigned)view->options.top;
        detail.least_percent = 0;
    }
    return detail;
}

static void add_note(struct list *list, const char *text) {
    grid_row(list->grid, STYLE_DIM);
    grid_text(list->grid, "");
    grid_text(list->grid, "");
    grid_text(list->grid, text);
}

/* Follows callers on one line while they carry nearly all of the cost and fit. Returns the last. */
static const struct call_node *append_chain(const struct list *list, GString *line, const struct call_node *node) {
    g_string_append_printf(line, "< %s", node->label);
    for (const struct call_node *next = node->first_child; next; next = next->first_child) {
        if (next->total < node->total - node->total / 10 ||
            words_width(line->str) + 3 + words_width(next->label) > list->room)
            break;
        g_string_append_printf(line, " < %s", next->label);
        node = next;
    }
    return node;
}

/* Spends at most `lines` on the callers of `parent`, the heavier ones first. Returns how many it used. */
static unsigned add_callers(struct list *list, const struct call_node *parent, int64_t site_value, int indent,
                            unsigned lines) {
    unsigned branches = 0, used = 0;
    for (const struct call_node *node = parent->first_child; node && branches < lines; node = node->next_sibling)
        branches += (!branches && !parent->parent) || node->total >= site_value / 10;
    for (const struct call_node *node = parent->first_child; node && branches; node = node->next_sibling) {
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "%*s", indent, "");
        if (node->total < parent->total - parent->total / 100)
            g_string_append_printf(line, "%s ", SHARE_TEXT(node->total, site_value));
        const struct call_node *last = append_chain(list, line, node);
        add_note(list, line->str);
        branches--;
        used++;
        used += add_callers(list, last, site_value, indent + 2, lines - used - branches);
    }
    return used;
}

static void add_waker(struct list *list, const struct site *site) {
    g_autoptr(GPtrArray) wakers = site_wakers(list->view, site);
    const struct site *waker = wakers->len ? wakers->pdata[0] : NULL;
    if (!waker)
        return;
    g_autofree char *note =
        g_strdup_printf("  %s %s%s", SHARE_TEXT(waker->value, site->value),
                        waker->location->function->kind == FUNCTION_MARKER ? "" : "woken by ", waker->place);
    add_note(list, note);
}

static void add_blocks(struct list *list, const struct site *site) {
    struct histogram sizes = distribution_of_site(list->view, site, DISTRIBUTION_ALLOC_SIZE);
    struct histogram lifetimes = distribution_of_site(list->view, site, DISTRIBUTION_ALLOC_LIFETIME);
    g_autoptr(GString) note = g_string_new(NULL);
    if (sizes.bucket_count == 1)
        g_string_printf(note, "  blocks of %s", BYTES_TEXT(histogram_mean(&sizes)));
    else if (sizes.count)
        g_string_printf(note, "  blocks of %s to %s, median %s", BYTES_TEXT(sizes.buckets->low), BYTES_TEXT(sizes.max),
                        BYTES_TEXT(histogram_percentile(&sizes, 50)));
    if (sizes.count && lifetimes.count)
        g_string_append_printf(note, "; those freed lived %s (median), %s (p99)",
                               TIME_TEXT(histogram_percentile(&lifetimes, 50)),
                               TIME_TEXT(histogram_percentile(&lifetimes, 99)));
    if (note->len)
        add_note(list, note->str);
    histogram_deinit(&sizes);
    histogram_deinit(&lifetimes);
}

static void add_callees(struct list *list, struct callees callees) {
    if (!callees.first)
        return;
    g_autofree char *note =
        g_strconcat("  > ", view_place(list->view, callees.first), callees.last == callees.first ? NULL : " > ... ",
                    view_place(list->view, callees.last), NULL);
    add_note(list, note);
}

static void add_site(struct list *list, const struct site *site) {
    const struct sample *heaviest = site_heaviest(site);
    const char *call = process_wrapped_call(heaviest->thread->process, heaviest->stack);
    int64_t count = site_count(site, list->metric);
    g_autoptr(GString) text = g_string_new(site->place);
    if (call && call != site->place && list->metric->unit == UNIT_NS)
        g_string_append_printf(text, " in %s", call);
    if (count)
        g_string_append_printf(text, ", %s %s%s", COUNT_TEXT(count), list->metric->count.noun, words_plural(count));
    int64_t direct_bytes = list->metric->at_root ? sites_direct_bytes(site->samples) : site->value;
    if (direct_bytes < site->value)
        g_string_append_printf(text, ": %s direct, %s indirect", BYTES_TEXT(direct_bytes),
                               BYTES_TEXT(site->value - direct_bytes));
    grid_row(list->grid, STYLE_PLAIN);
    grid_text(list->grid, quantity_format(list->metric->unit, site->value).text);
    grid_text(list->grid, SHARE_TEXT(site->value, list->total));
    grid_text(list->grid, text->str);

    add_callees(list, view_callees(list->view, heaviest->thread->process, heaviest->stack));
    g_autoptr(CallTree) callers = site_callers(list->view, site, list->detail.caller_depth);
    add_callers(list, &callers->root, site->value, 2, list->detail.caller_lines);
    if (list->metric == &metrics[METRIC_BLOCKED] && list->detail.caller_lines)
        add_waker(list, site);
    if (list->metric->sources[0].table == TABLE_HEAP)
        add_blocks(list, site);
}

static void print_list(struct list list, const struct printer *printer, const GArray *samples, const char *title,
                       const char *remark) {
    enum { FIGURES_WIDTH = 22 };
    g_autoptr(GPtrArray) sites = sites_rank(list.view, samples);
    if (!sites->len)
        return;
    list.total = sites_total(sites);
    list.grid = grid_create("rrL");
    list.room = printer->width - FIGURES_WIDTH;
    unsigned shown = 0;
    int64_t rest = list.total;
    for (; shown < MIN(sites->len, list.detail.sites); shown++) {
        const struct site *site = sites->pdata[shown];
        if (shown && site->value < list.total / 100 * list.detail.least_percent)
            break;
        add_site(&list, site);
        rest -= site->value;
    }
    if (rest) {
        grid_row(list.grid, STYLE_DIM);
        grid_text(list.grid, quantity_format(list.metric->unit, rest).text);
        grid_text(list.grid, SHARE_TEXT(rest, list.total));
        grid_cell(list.grid, "%s more site%s", COUNT_TEXT(sites->len - shown), words_plural(sites->len - shown));
    }
    printer_heading(printer, title, remark);
    grid_finish(list.grid, printer);
}

static bool is_worth_listing(struct view *view, const GArray *waits) {
    int64_t total_ns = 0;
    SAMPLES_EACH (waits, sample)
        total_ns += sample->value;
    return view->options.metric || view->options.top || profile_time_matters(view->profile, total_ns, 1);
}

void text_sites(struct view *view, const struct printer *printer, const struct metric *metric) {
    struct list list = {.view = view, .metric = metric, .detail = choose_detail(view)};
    g_autofree char *option = g_strconcat("--metric ", metric->name, NULL);
    if (metric != &metrics[METRIC_BLOCKED]) {
        g_autoptr(GArray) samples = samples_of_view(view, metric);
        print_list(list, printer, samples, metric->title, option);
        return;
    }
    g_autoptr(GArray) stalls = samples_of_idleness(view, false);
    g_autoptr(GArray) idle = samples_of_idleness(view, true);
    if (is_worth_listing(view, stalls)) {
        print_list(list, printer, stalls, idle->len ? "Blocked time: stalls" : metric->title, option);
        list.detail.caller_lines = view->options.metric ? list.detail.caller_lines : 0;
    }
    if (is_worth_listing(view, idle))
        print_list(list, printer, idle, "Blocked time: idle",
                   "waiting for work or for others to end; --no-idle ranks these too");
}
