/* Differential folded stacks: "THREAD;outermost;...;innermost OLD NEW", sorted by bytes. */
#include "analyzer/render/exports/folded.h"

#include "analyzer/base/progress.h"
#include "analyzer/render/diff_formats.h"

#include <inttypes.h>
#include <string.h>

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

bool diff_render_folded(const struct diff *diff, FILE *out, GError **error G_GNUC_UNUSED) {
    const struct view *view = diff->views[NEW];
    unsigned shape = CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0);
    g_auto(DiffTrees) trees = diff_trees_create(diff, view->metric, shape, folded_label);
    g_autoptr(GArray) stacks = diff_stacks(&trees);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < stacks->len; i++) {
        const struct diff_stack *stack = &g_array_index(stacks, struct diff_stack, i);
        int64_t old_value = metric_folded_value(view->metric, stack->values[OLD]);
        int64_t new_value = metric_folded_value(view->metric, stack->values[NEW]);
        g_autoptr(GPtrArray) labels = diff_stack_labels(stack);
        g_ptr_array_add(labels, NULL);
        g_autofree char *path = g_strjoinv(";", (char **)labels->pdata);
        if (old_value || new_value)
            g_ptr_array_add(lines, g_strdup_printf("%s %" PRId64 " %" PRId64 "\n", path, old_value, new_value));
    }
    g_ptr_array_sort(lines, compare_lines);
    progress_clear();
    for (unsigned i = 0; i < lines->len; i++)
        fputs(lines->pdata[i], out);
    return true;
}
