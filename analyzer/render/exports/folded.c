/* Folded stacks: "THREAD;outermost;...;innermost VALUE", merged and sorted by bytes. A diff has "OLD NEW". */
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/figures/call_tree.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/diff_formats.h"
#include "analyzer/render/formats.h"

#include <inttypes.h>
#include <string.h>

enum { BATCH_BYTES = 1 << 16 };

/* An interned label as it may stand in a line, whose syntax has no escapes. `last`: it ends the stack. */
static const char *folded_label(const char *label, bool last) {
    /* A last frame that ends in a number would make the line read as one of a differential graph. */
    const char *space = last ? strrchr(label, ' ') : NULL;
    bool ends_in_number = space && !space[1 + strspn(space + 1, G_CSET_DIGITS ".")];
    if (!ends_in_number && !strchr(label, ';'))
        return label;
    g_autofree char *safe = g_strdelimit(g_strdup(label), ";", ':');
    if (ends_in_number)
        safe[space - label] = '_';
    return words_intern_exact(safe);
}

struct listing {
    const struct metric *metric;
    bool compares;
};

/* A node gives its own line and the lines below it, and a sibling such as "f::g" sorts between "f 1" and "f;h 1". */
struct step {
    const struct call_node *node;
    size_t prefix_length;
    bool own_line;
    char ending[sizeof(" -9223372036854775808 -9223372036854775808\n")]; /* what follows the label */
};

/* Only the lines of a diff are ordered by their amounts too. */
static const char *sorted_ending(const struct listing *listing, const struct step *step) {
    return step->own_line && !listing->compares ? " 0" : step->ending;
}

static int compare_steps_reversed(const void *left, const void *right, void *listing) {
    const struct step *a = right, *b = left;
    const char *x = a->node->label, *y = b->node->label;
    const char *ending_a = sorted_ending(listing, a), *ending_b = sorted_ending(listing, b);
    for (;; x++, y++) {
        if (!*x && ending_a)
            x = g_steal_pointer(&ending_a);
        if (!*y && ending_b)
            y = g_steal_pointer(&ending_b);
        if (!*x || *x != *y)
            return (unsigned char)*x - (unsigned char)*y;
    }
}

static void push_own_line(const struct listing *listing, GArray *steps, const struct call_node *node,
                          size_t prefix_length) {
    int64_t old_value = metric_folded_value(listing->metric, node->old_self);
    int64_t value = metric_folded_value(listing->metric, node->self);
    if (!old_value && !value)
        return;
    struct step step = {node, prefix_length, true, ""};
    if (listing->compares)
        g_snprintf(step.ending, sizeof(step.ending), " %" PRId64 " %" PRId64 "\n", old_value, value);
    else
        g_snprintf(step.ending, sizeof(step.ending), " %" PRId64 "\n", value);
    g_array_append_val(steps, step);
}

static void push_children(struct listing *listing, GArray *steps, const struct call_node *parent,
                          size_t prefix_length) {
    unsigned first = steps->len;
    for (const struct call_node *node = parent->first_child; node; node = node->next_sibling) {
        if (node->self || node->old_self)
            push_own_line(listing, steps, node, prefix_length);
        if (node->first_child)
            g_array_append_vals(steps, &(struct step){node, prefix_length, false, ";"}, 1);
    }
    if (steps->len > first + 1)
        qsort_r(&g_array_index(steps, struct step, first), steps->len - first, sizeof(struct step),
                compare_steps_reversed, listing);
}

static void print_lines(struct listing *listing, const struct call_tree *tree, FILE *out) {
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    g_autoptr(GString) line = g_string_new(NULL);
    /* Lines are as long as stdio's buffer, which would make a system call of each. */
    g_autoptr(GString) batch = g_string_new(NULL);
    progress_clear();
    push_children(listing, steps, &tree->root, 0);
    while (steps->len && !ferror(out)) {
        struct step step = g_array_index(steps, struct step, steps->len - 1);
        g_array_set_size(steps, steps->len - 1);
        g_string_append(g_string_truncate(line, step.prefix_length), step.node->label);
        g_string_append(line, step.ending);
        if (step.own_line)
            g_string_append_len(batch, line->str, (gssize)line->len);
        else
            push_children(listing, steps, step.node, line->len);
        if (batch->len >= BATCH_BYTES || !steps->len) {
            fwrite(batch->str, 1, batch->len, out);
            g_string_truncate(batch, 0);
        }
    }
}

static unsigned shape_of(const struct view *view) {
    return CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0);
}

static struct call_tree *build_tree(struct view *view) {
    g_autoptr(GArray) samples = samples_of_view(view, view->metric);
    return call_tree_create(view, samples, shape_of(view), folded_label);
}

bool render_folded(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(CallTree) tree = build_tree(view);
    print_lines(&(struct listing){view->metric, false}, tree, out);
    return true;
}

bool diff_render_folded(const struct diff *diff, FILE *out, GError **error G_GNUC_UNUSED) {
    const struct view *view = diff->views[NEW];
    g_autoptr(CallTree) tree = diff_tree(diff, view->metric, shape_of(view), folded_label);
    print_lines(&(struct listing){view->metric, true}, tree, out);
    return true;
}
