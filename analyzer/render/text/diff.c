/* The text of `diff`: the totals, then for each metric that changed the functions and stacks behind it. */
#include "analyzer/figures/samples.h"
#include "analyzer/render/diff_formats.h"
#include "analyzer/render/text/printer.h"

enum { OVERVIEW_ROWS = 3, METRIC_ROWS = 10, STACK_FRAMES = 6 };

/* Those that get lists of their own when the user chose none. */
static const enum metric_id overview[] = {METRIC_PEAK_BYTES,  METRIC_LEAK_BYTES,  METRIC_LIVE_BYTES,
                                          METRIC_ALLOC_BYTES, METRIC_ALLOC_COUNT, METRIC_MAPPED_BYTES,
                                          METRIC_LOCK_WAIT,   METRIC_BLOCKED,     METRIC_CPU};

static struct grid *start_grid(const char *what) {
    struct grid *grid = grid_create("rrrrL");
    grid_header(grid, (const char *[]){"old", "new", "change", "", what});
    return grid;
}

static void add_row(struct grid *grid, const struct metric *metric, const int64_t values[SIDES], const char *name) {
    grid_row(grid, values[OLD] == values[NEW] ? STYLE_DIM : STYLE_PLAIN);
    grid_text(grid, quantity_format(metric->unit, values[OLD]).text);
    grid_text(grid, quantity_format(metric->unit, values[NEW]).text);
    grid_text(grid, change_text(metric->unit, values[NEW] - values[OLD]).text);
    grid_text(grid, change_share(values[OLD], values[NEW]).text);
    grid_text(grid, name);
}

static void print_totals(const struct diff *diff, const struct printer *printer) {
    struct grid *grid = start_grid("metric");
    for (const struct metric *metric = metrics; metric < metrics + METRICS; metric++) {
        const int64_t values[SIDES] = {samples_total(diff->views[OLD], metric),
                                       samples_total(diff->views[NEW], metric)};
        if (diff_covers(diff, metric) && (values[OLD] || values[NEW] || diff->views[NEW]->options.metric))
            add_row(grid, metric, values, metric->name);
    }
    printer_heading(printer, "Totals", NULL);
    grid_finish(grid, printer);
}

/* A list runs from most grown to most shrunk; this many of each are shown. */
static bool is_shown(const struct view *view, unsigned index, unsigned count, const int64_t values[SIDES]) {
    unsigned rows = (unsigned)view->options.top ?: view->options.metric ? METRIC_ROWS : OVERVIEW_ROWS;
    return values[NEW] > values[OLD] ? index < rows : values[NEW] < values[OLD] && count - index <= rows;
}

static void add_rest(struct grid *grid, unsigned count) {
    if (!count)
        return;
    grid_row(grid, STYLE_DIM);
    for (int i = 0; i < 4; i++)
        grid_text(grid, "");
    grid_cell(grid, "%s more changed; --top N shows them", COUNT_TEXT(count));
}

/* "site < caller < ..., in thread", without the wrappers. */
static char *describe_stack(struct view *view, const struct call_node *node) {
    GString *text = g_string_new(NULL);
    const char *innermost = node->label;
    for (int frames = 0; node->location; node = node->parent) {
        if (node->location->function->kind == FUNCTION_CALL ||
            name_list_has_wrapper(view_name_list(view), node->location) || frames++ > STACK_FRAMES)
            continue;
        g_string_append_printf(text, "%s%s", text->len ? " < " : "", frames > STACK_FRAMES ? "..." : node->label);
    }
    g_string_append_printf(text, "%s, in %s", text->len ? "" : innermost, node->label);
    return g_string_free(text, FALSE);
}

static void add_functions(struct grid *grid, const struct diff *diff, const struct metric *metric) {
    g_autoptr(GPtrArray) changes = diff_functions(diff, metric);
    unsigned hidden = 0;
    for (unsigned i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        if (is_shown(diff->views[NEW], i, changes->len, change->values))
            add_row(grid, metric, change->values, change_place(change));
        else
            hidden++;
    }
    add_rest(grid, hidden);
}

static void add_stacks(struct grid *grid, const struct diff *diff, const struct metric *metric, const GArray *stacks) {
    grid_header(grid, (const char *[]){"", "", "", "", "stack"});
    unsigned hidden = 0;
    for (unsigned i = 0; i < stacks->len; i++) {
        const struct diff_stack *stack = &g_array_index(stacks, struct diff_stack, i);
        if (!is_shown(diff->views[NEW], i, stacks->len, stack->values)) {
            hidden += stack->values[OLD] != stack->values[NEW];
            continue;
        }
        g_autofree char *text = describe_stack(diff->views[NEW], stack->node);
        add_row(grid, metric, stack->values, text);
    }
    add_rest(grid, hidden);
}

static bool stack_differs(const GArray *stacks, unsigned index) {
    const struct diff_stack *stack = &g_array_index(stacks, struct diff_stack, index);
    return stack->values[OLD] != stack->values[NEW];
}

/* Returns whether anything differs. */
static bool print_metric(const struct diff *diff, const struct printer *printer, const struct metric *metric) {
    if (!diff_covers(diff, metric))
        return false;
    g_autoptr(CallTree) tree = diff_tree(diff, metric, CALL_TREE_THREADS, NULL);
    g_autoptr(GArray) stacks = diff_stacks(tree);
    if (!stacks->len || !(stack_differs(stacks, 0) || stack_differs(stacks, stacks->len - 1)))
        return false;
    struct grid *grid = start_grid("function");
    add_functions(grid, diff, metric);
    add_stacks(grid, diff, metric, stacks);
    g_autofree char *option = g_strconcat("--metric ", metric->name, NULL);
    printer_heading(printer, metric->title, option);
    grid_finish(grid, printer);
    return true;
}

bool diff_render_text(const struct diff *diff, FILE *out, GError **error G_GNUC_UNUSED) {
    const struct view_options *options = &diff->views[NEW]->options;
    struct printer printer = printer_open(out);
    printer.keeps_names = options->full_names || !printer.terminal;
    printer_print(&printer, STYLE_BOLD, "old: %s\nnew: %s\n", diff->views[OLD]->options.inputs, options->inputs);
    print_totals(diff, &printer);
    bool differs = options->metric && print_metric(diff, &printer, options->metric);
    for (size_t i = 0; !options->metric && i < G_N_ELEMENTS(overview); i++)
        differs |= print_metric(diff, &printer, &metrics[overview[i]]);
    if (!differs)
        printer_heading(&printer, "No function or stack differs.", NULL);
    g_autoptr(GPtrArray) warnings = diff_warnings(diff, options->metric);
    if (warnings->len)
        printer_heading(&printer, "Warnings", NULL);
    for (unsigned i = 0; i < warnings->len; i++)
        printer_sentence(&printer, STYLE_WARNING, warnings->pdata[i]);
    return true;
}
