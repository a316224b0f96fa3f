/* A standalone flame graph, drawn from the top down. */
#include "analyzer/base/progress.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/diff_formats.h"
#include "analyzer/render/export.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/numbering.h"
#include "analyzer/render/palette.h"

enum { IMAGE_WIDTH = 1200, MARGIN = 12, GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN, HEADING_HEIGHT = 76, ROW_HEIGHT = 18 };
enum { TEXT_PADDING = 4, SHORTEST_LABEL = 4 };
static const double LETTER_WIDTH = 7.3, NARROWEST_BOX = 0.4;

static const unsigned char zoom_script[] = {
#include "analyzer/render/exports/svg_js.inc"
    0};

struct box {
    const char *label;
    const struct location *location;
    guint parent; /* an earlier box; the root is box 0 */
    int depth;
    int64_t self[SIDES], total[SIDES];
    double x, width, next_child_x;
};

struct graph {
    FILE *out;
    GArray *boxes;
    enum unit unit;
    bool compares;
};

static struct box *box_at(const struct graph *graph, guint number) {
    return &g_array_index(graph->boxes, struct box, number);
}

static void add_boxes(struct graph *graph, const struct call_node *node) {
    g_autoptr(GArray) box_by_depth = g_array_new(false, true, sizeof(guint));
    for (int depth = 0; node; node = call_node_next(node, &depth)) {
        *(guint *)numbering_slot(box_by_depth, (guint)depth) = graph->boxes->len;
        struct box box = {.label = node->label,
                          .location = node->location,
                          .parent = depth ? g_array_index(box_by_depth, guint, depth - 1) : 0,
                          .depth = depth,
                          .self = {node->old_self, node->self},
                          .total = {node->old_self, node->total}};
        g_array_append_val(graph->boxes, box);
    }
    for (guint i = graph->boxes->len; i-- > 1;)
        box_at(graph, box_at(graph, i)->parent)->total[OLD] += box_at(graph, i)->total[OLD];
}

/* Each stack is as wide as the larger of its two values, so what vanished keeps its room. Returns the rows drawn. */
static int lay_out(struct graph *graph) {
    for (guint i = graph->boxes->len; i-- > 0;) {
        struct box *box = box_at(graph, i);
        box->width += (double)MAX(box->self[OLD], box->self[NEW]);
        if (i > 0)
            box_at(graph, box->parent)->width += box->width;
    }
    double scale = GRAPH_WIDTH / MAX(box_at(graph, 0)->width, 1);
    int rows = 0;
    for (guint i = 0; i < graph->boxes->len; i++) {
        struct box *box = box_at(graph, i), *parent = box_at(graph, box->parent);
        box->width *= scale;
        box->x = i > 0 ? parent->next_child_x : MARGIN;
        parent->next_child_x += box->width;
        box->next_child_x = box->x;
        if (box->width >= NARROWEST_BOX)
            rows = MAX(rows, box->depth + 1);
    }
    return rows;
}

static void print_text(const struct graph *graph, const char *text) {
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    fputs(escaped, graph->out);
}

static char *describe(const struct graph *graph, const struct box *box) {
    int64_t before = box->total[OLD], after = box->total[NEW];
    struct quantity now = quantity_format(graph->unit, after);
    if (!graph->compares)
        return g_strdup_printf("%s, %s", now.text, SHARE_TEXT(after, box_at(graph, 0)->total[NEW]));
    if (before == after)
        return g_strdup_printf("%s, unchanged", now.text);
    return g_strdup_printf("%s to %s, %s%s", quantity_format(graph->unit, before).text, now.text,
                           after > before ? "+" : "", quantity_format(graph->unit, after - before).text);
}

static void print_label(const struct graph *graph, const struct box *box) {
    long room = (long)((box->width - 2 * TEXT_PADDING) / LETTER_WIDTH);
    if (g_utf8_strlen(box->label, -1) <= room) {
        print_text(graph, box->label);
    } else if (room >= SHORTEST_LABEL) {
        g_autofree char *start = g_utf8_substring(box->label, 0, room - 1);
        print_text(graph, start);
        fputs("…", graph->out);
    }
}

static void print_box(const struct graph *graph, const struct box *box) {
    g_autofree char *cost = describe(graph, box);
    unsigned colour = graph->compares ? palette_change_colour(box->total[OLD], box->total[NEW])
                                      : palette_colour(palette_origin(box->location), palette_tint(box->location));
    int y = HEADING_HEIGHT + box->depth * ROW_HEIGHT;
    fputs("<g><title>", graph->out);
    print_text(graph, box->label);
    fputs(" (", graph->out);
    print_text(graph, cost);
    fprintf(graph->out, ")</title><rect x=\"%.3f\" y=\"%d\" width=\"%.3f\" height=\"%d\" fill=\"#%06x\"/>", box->x, y,
            box->width, ROW_HEIGHT - 1, colour);
    fprintf(graph->out, "<text x=\"%.1f\" y=\"%d\">", box->x + TEXT_PADDING, y + ROW_HEIGHT - 5);
    print_label(graph, box);
    fputs("</text></g>\n", graph->out);
}

/* Moves `*x` past the entry; one that does not fit is left out. */
static void print_legend_entry(const struct graph *graph, double *x, const char *name, unsigned colour) {
    double end = *x + 14 + (double)g_utf8_strlen(name, -1) * LETTER_WIDTH;
    if (end > IMAGE_WIDTH - MARGIN)
        return;
    fprintf(graph->out, "<path d=\"M%.0f 56h10v10h-10z\" fill=\"#%06x\"/><text class=\"note\" x=\"%.0f\" y=\"65\">", *x,
            colour, *x + 14);
    print_text(graph, name);
    fputs("</text>\n", graph->out);
    *x = end + 16;
}

static void print_legend(const struct graph *graph) {
    double x = MARGIN;
    if (graph->compares) {
        static const struct {
            const char *name;
            int before, after;
        } changes[] = {{"new", 0, 1}, {"grew", 3, 4}, {"unchanged", 1, 1}, {"shrank", 4, 3}, {"gone", 1, 0}};
        for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
            print_legend_entry(graph, &x, changes[i].name, palette_change_colour(changes[i].before, changes[i].after));
        return;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 1; i < graph->boxes->len; i++) {
        if (box_at(graph, i)->width < NARROWEST_BOX)
            continue;
        struct origin origin = palette_origin(box_at(graph, i)->location);
        if (g_hash_table_add(seen, (void *)origin.name))
            print_legend_entry(graph, &x, origin.name, palette_colour(origin, (struct tint){0}));
    }
}

static void print_heading(const struct graph *graph, struct view *view, int height) {
    fprintf(graph->out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n"
            "<style>text{font:12px monospace;fill:#1b1f27} .note{fill:#5d6675} .heading{font:bold 16px sans-serif}\n"
            "g{cursor:pointer} g rect{stroke:#fff;stroke-width:.6} g:hover rect{stroke:#1b1f27;stroke-width:1}\n"
            "g text{pointer-events:none}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text class=\"heading\" x=\"%d\" y=\"24\">",
            IMAGE_WIDTH, height, IMAGE_WIDTH, height, MARGIN);
    const struct box *root = box_at(graph, 0);
    g_autofree char *change = graph->compares ? describe(graph, root) : NULL;
    g_autofree char *title = g_strdup_printf("%s: %s, %s", export_process(view)->program, view->metric->name,
                                             change
                                                 ?: samples_known(view, view->metric) || root->width > 0
                                                    ? quantity_format(graph->unit, root->total[NEW]).text
                                                    : "not known");
    print_text(graph, title);
    fprintf(graph->out, "</text>\n<text class=\"note\" x=\"%d\" y=\"44\">", MARGIN);
    print_text(graph, root->width > 0 ? view->metric->description : "This metric has no data.");
    fputs("</text>\n", graph->out);
}

static void print_graph(struct view *view, const struct call_tree *tree, bool compares, FILE *out) {
    g_autoptr(GArray) boxes = g_array_new(false, true, sizeof(struct box));
    struct graph graph = {out, boxes, view->metric->unit, compares};
    add_boxes(&graph, &tree->root);
    progress_clear();
    print_heading(&graph, view, HEADING_HEIGHT + lay_out(&graph) * ROW_HEIGHT + MARGIN);
    print_legend(&graph);
    for (guint i = 0; i < boxes->len; i++)
        if (box_at(&graph, i)->width >= NARROWEST_BOX)
            print_box(&graph, box_at(&graph, i));
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", zoom_script);
}

bool render_svg(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(CallTree) tree = call_tree_of_view(view);
    print_graph(view, tree, false, out);
    return true;
}

bool diff_render_svg(const struct diff *diff, FILE *out, GError **error G_GNUC_UNUSED) {
    struct view *view = diff->views[NEW];
    unsigned shape = CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0);
    g_autoptr(CallTree) tree = diff_tree(diff, view->metric, shape, NULL);
    print_graph(view, tree, true, out);
    return true;
}
