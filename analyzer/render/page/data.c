#include "analyzer/render/page/data.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/model/call_tree.h"
#include "analyzer/render/export.h"
#include "analyzer/render/numbering.h"
#include "analyzer/render/page/numbers.h"
#include "analyzer/render/palette.h"

/* Frames are merged by label, so the two sides of a comparison share one tree. */
struct page {
    const struct diff *diff; /* or NULL */
    struct view *views[SIDES];
    GArray *node_of_call[SIDES]; /* struct call_node pointers, by the call's id */
    struct numbering *origins, *functions, *threads;
    struct call_tree *nodes; /* each one's `self` is its number plus one */
    GPtrArray *unnumbered;   /* scratch */
    json_t *origin_list, *function_list, *thread_list;
    GString *node_distances, *node_functions;
};

static guint origin_number(struct page *page, const struct location *location) {
    struct origin origin = palette_origin(location);
    bool is_new, is_call = location->function->kind == FUNCTION_CALL;
    guint number = numbering_add(page->origins, origin.name, NULL, &is_new);
    if (is_new)
        json_array_append_new(page->origin_list, json_pack("{ss si si sb}", "name", origin.name, "hue", origin.hue,
                                                           "saturation", origin.saturation, "isCall", is_call));
    return number;
}

static guint function_number(struct page *page, const char *label, const struct location *location) {
    bool is_new;
    guint number = numbering_add(page->functions, label, NULL, &is_new);
    if (is_new) {
        struct tint tint = palette_tint(location);
        const char *file = location->file ? words_base_name(location->file) : "";
        json_array_append_new(page->function_list,
                              json_pack("{ss ss si si si}", "name", label, "file", file, "origin",
                                        origin_number(page, location), "shade", tint.shade, "drift", tint.drift));
    }
    return number;
}

static struct call_node *add_node(struct page *page, struct view *view, struct call_node *parent,
                                  const struct location *location) {
    const char *label = page->diff ? diff_label(page->diff, view, location) : view_label(view, location);
    struct call_node *node = call_tree_child(page->nodes, parent, label, location);
    if (!node->self) {
        node->self = (int64_t)page->nodes->node_count - 1;
        numbers_add(page->node_distances, node->self - parent->self);
        numbers_add(page->node_functions, function_number(page, label, location));
    }
    return node;
}

static guint node_number(struct page *page, enum side side, const struct call *call) {
    GPtrArray *unnumbered = page->unnumbered;
    g_ptr_array_set_size(unnumbered, 0);
    struct call_node *node = NULL;
    for (; call; call = call->caller) {
        node = *(struct call_node **)numbering_slot(page->node_of_call[side], call->id);
        if (node)
            break;
        g_ptr_array_add(unnumbered, (void *)call);
    }
    node = node ?: &page->nodes->root;
    for (guint i = unnumbered->len; i-- > 0;) {
        call = unnumbered->pdata[i];
        node = add_node(page, page->views[side], node, call->location);
        g_array_index(page->node_of_call[side], struct call_node *, call->id) = node;
    }
    return (guint)node->self - 1;
}

static guint thread_number(struct page *page, enum side side, const struct thread *thread) {
    const char *label =
        page->diff ? diff_thread_label(page->diff, side, thread) : view_thread_label(page->views[side], thread);
    bool is_new;
    guint number = numbering_add(page->threads, label, NULL, &is_new);
    if (is_new)
        json_array_append_new(page->thread_list, json_string(label));
    return number;
}

struct stack_row {
    guint node, thread;
    int64_t values[SIDES];
};

static int by_node(const void *left, const void *right) {
    const struct stack_row *a = left, *b = right;
    return quantity_descending(b->node, a->node);
}

/* What only one side recorded would read as new or gone. */
static bool is_recorded(const struct page *page, const struct metric *metric) {
    return metric_recorded(metric, page->views[NEW]->profile) &&
           (!page->diff || metric_recorded(metric, page->views[OLD]->profile));
}

/* Leaves one row for each node and thread, by node and then in the order in which they were met. */
static void merge_rows(GArray *rows) {
    g_array_sort(rows, by_node);
    g_autoptr(GArray) latest = g_array_new(false, true, sizeof(struct stack_row *)); /* by thread */
    guint count = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct stack_row *row = &g_array_index(rows, struct stack_row, i);
        struct stack_row **kept = numbering_slot(latest, row->thread);
        if (*kept && (*kept)->node == row->node) {
            (*kept)->values[OLD] += row->values[OLD];
            (*kept)->values[NEW] += row->values[NEW];
        } else {
            *kept = &g_array_index(rows, struct stack_row, count++);
            **kept = *row;
        }
    }
    g_array_set_size(rows, count);
}

static GArray *collect_rows(struct page *page, const struct metric *metric) {
    GArray *rows = g_array_new(false, true, sizeof(struct stack_row));
    if (page->diff && !is_recorded(page, metric))
        return rows;
    /* The new side goes first, so that functions have today's files. */
    for (int side = NEW; side >= (page->diff ? OLD : NEW); side--) {
        struct view *view = page->views[side];
        g_autoptr(GArray) samples = view_samples(view, metric);
        size_t done = 0;
        SAMPLES_EACH (samples, sample) {
            progress_show("Naming stacks", done++, samples->len);
            struct stack_row row = {.node = node_number(page, side, view_sample_call(view, sample))};
            row.thread = thread_number(page, side, sample->thread);
            row.values[side] = sample->value;
            g_array_append_val(rows, row);
        }
    }
    merge_rows(rows);
    return rows;
}

static json_t *metric_data(struct page *page, const struct metric *metric) {
    g_autoptr(GArray) rows = collect_rows(page, metric);
    GString *steps = numbers_create(), *threads = numbers_create(), *values = numbers_create();
    GString *before = page->diff ? numbers_create() : NULL;
    guint last_node = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct stack_row *row = &g_array_index(rows, struct stack_row, i);
        numbers_add(steps, row->node - last_node);
        numbers_add(threads, row->thread);
        numbers_add(values, row->values[NEW]);
        if (before)
            numbers_add(before, row->values[OLD]);
        last_node = row->node;
    }
    return json_pack("{ss ss ss ss ss sb so so so so*}", "name", metric->name, "title", metric->title, "description",
                     metric->description, "event", metric->event, "unit", html_unit(metric->unit), "recorded",
                     is_recorded(page, metric), "node", numbers_finish(steps), "thread", numbers_finish(threads),
                     "value", numbers_finish(values), "before", before ? numbers_finish(before) : NULL);
}

/* Unless the user chose, a page opens on allocations if they changed, or if the program hardly blocked. */
static const struct metric *opening_metric(const struct page *page) {
    struct view *view = page->views[NEW];
    const struct metric *allocated = &metrics[METRIC_ALLOC_BYTES];
    if (view->options.metric || !is_recorded(page, allocated))
        return view->metric;
    if (view_total(view, allocated) == (page->diff ? view_total(page->views[OLD], allocated) : 0) &&
        view_total(view, view->metric) > 0)
        return view->metric;
    if (page->diff)
        return allocated;
    int64_t longest_ns = 0;
    PROCESSES_EACH (view->profile, process)
        longest_ns = MAX(longest_ns, process->duration_ns);
    return view_total(view, view->metric) > longest_ns / 10 ? view->metric : allocated;
}

json_t *html_data(struct view *view, const struct diff *diff) {
    g_autoptr(GArray) old_nodes = g_array_new(false, true, sizeof(struct call_node *));
    g_autoptr(GArray) new_nodes = g_array_new(false, true, sizeof(struct call_node *));
    g_autoptr(Numbering) origins = numbering_create(), functions = numbering_create();
    g_autoptr(Numbering) threads = numbering_create();
    g_autoptr(CallTree) nodes = call_tree_create_empty();
    g_autoptr(GPtrArray) unnumbered = g_ptr_array_new();
    struct page page = {diff,
                        {diff ? diff->views[OLD] : NULL, view},
                        {old_nodes, new_nodes},
                        origins,
                        functions,
                        threads,
                        nodes,
                        unnumbered,
                        json_array(),
                        json_array(),
                        json_array(),
                        numbers_create(),
                        numbers_create()};
    json_t *metric_list = json_array();
    for (const struct metric *metric = metrics; metric < metrics + METRICS; metric++)
        if (!metric->is_total)
            json_array_append_new(metric_list, metric_data(&page, metric));
    return json_pack("{ss ss ss sb so so so s{so so} so}", "program", export_process(view)->program, "command",
                     export_process(view)->command, "metric", opening_metric(&page)->name, "reverse",
                     view->options.reverse, "origins", page.origin_list, "functions", page.function_list, "threads",
                     page.thread_list, "nodes", "parent", numbers_finish(page.node_distances), "function",
                     numbers_finish(page.node_functions), "metrics", metric_list);
}
