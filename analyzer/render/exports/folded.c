/* Folded stacks: "THREAD;outermost;...;innermost VALUE", merged and sorted by bytes. */
#include "analyzer/render/exports/folded.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/model/call_tree.h"
#include "analyzer/render/formats.h"

#include <inttypes.h>
#include <string.h>

enum { BATCH_BYTES = 1 << 16 };

const char *folded_label(const char *label, bool last) {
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

static struct call_tree *build_tree(struct view *view) {
    g_autoptr(GArray) samples = view_samples(view, view->metric);
    return call_tree_create_labelled(view, samples, CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0),
                                     folded_label);
}

/* A node gives its own line and the lines below it, and a sibling such as "f::g" sorts between "f 1" and "f;h 1". */
struct step {
    const struct call_node *node;
    size_t prefix_length;
    bool own_line;
};

static int compare_steps_reversed(const void *left, const void *right) {
    const struct step *a = right, *b = left;
    const unsigned char *x = (const unsigned char *)a->node->label, *y = (const unsigned char *)b->node->label;
    for (; *x && *x == *y; x++)
        y++;
    const char *rest_a = *x ? (const char *)x : a->own_line ? " 0" : ";";
    const char *rest_b = *y ? (const char *)y : b->own_line ? " 0" : ";";
    return strcmp(rest_a, rest_b);
}

static void push_children(GArray *steps, const struct call_node *parent, size_t prefix_length) {
    unsigned first = steps->len;
    for (const struct call_node *node = parent->first_child; node; node = node->next_sibling) {
        if (node->self)
            g_array_append_vals(steps, &(struct step){node, prefix_length, true}, 1);
        if (node->first_child)
            g_array_append_vals(steps, &(struct step){node, prefix_length, false}, 1);
    }
    if (steps->len > first + 1)
        qsort(&g_array_index(steps, struct step, first), steps->len - first, sizeof(struct step),
              compare_steps_reversed);
}

bool render_folded(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(CallTree) tree = build_tree(view);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    g_autoptr(GString) line = g_string_new(NULL);
    /* Lines are as long as stdio's buffer, which would make a system call of each. */
    g_autoptr(GString) batch = g_string_new(NULL);
    progress_clear();
    push_children(steps, &tree->root, 0);
    while (steps->len && !ferror(out)) {
        struct step step = g_array_index(steps, struct step, steps->len - 1);
        g_array_set_size(steps, steps->len - 1);
        g_string_append(g_string_truncate(line, step.prefix_length), step.node->label);
        int64_t value = metric_folded_value(view->metric, step.node->self);
        if (!step.own_line)
            push_children(steps, step.node, g_string_append_c(line, ';')->len);
        else if (value)
            g_string_append_printf(g_string_append_len(batch, line->str, (gssize)line->len), " %" PRId64 "\n", value);
        if (batch->len >= BATCH_BYTES || !steps->len) {
            fwrite(batch->str, 1, batch->len, out);
            g_string_truncate(batch, 0);
        }
    }
    return true;
}
