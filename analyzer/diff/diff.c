#include "analyzer/diff/diff.h"

#include "analyzer/base/words.h"
#include "analyzer/coverage/warnings.h"
#include "analyzer/figures/samples.h"

static const char *const side_names[SIDES] = {"old", "new"};

static GHashTable *collect_builds(const struct profile *profile, GHashTable *among) {
    GHashTable *builds = g_hash_table_new(g_str_hash, g_str_equal);
    PROCESSES_EACH (profile, process) {
        for (size_t i = 0; i < process->module_count; i++) {
            const char *id = process->modules[i]->build_id;
            if (*id && (!among || g_hash_table_contains(among, id)))
                g_hash_table_add(builds, (void *)id);
        }
    }
    return builds;
}

struct diff *diff_create(struct view *old_view, struct view *new_view) {
    g_autoptr(GHashTable) old_builds = collect_builds(old_view->profile, NULL);
    struct diff *diff = g_new(struct diff, 1);
    *diff = (struct diff){{old_view, new_view}, collect_builds(new_view->profile, old_builds)};
    return diff;
}

void diff_destroy(struct diff *diff) {
    g_hash_table_unref(diff->shared_builds);
    g_free(diff);
}

static bool side_has(struct view *view, const struct metric *metric) {
    return metric_recorded(metric, view->profile) && samples_known(view, metric);
}

bool diff_compares(const struct diff *diff, const struct metric *metric) {
    return side_has(diff->views[OLD], metric) && side_has(diff->views[NEW], metric);
}

bool diff_covers(const struct diff *diff, const struct metric *metric) {
    const struct metric *chosen = diff->views[NEW]->options.metric;
    return (!chosen || chosen == metric) && diff_compares(diff, metric);
}

const char *diff_label(const struct diff *diff, struct view *view, const struct location *location) {
    bool offset_moved = location->function->kind == FUNCTION_UNNAMED &&
                        !(location->module && g_hash_table_contains(diff->shared_builds, location->module->build_id));
    return offset_moved ? names_lasting(location) : view_label(view, location);
}

static const char *name_site(const void *diff, struct view *view, const struct location *location) {
    return diff_label(diff, view, location);
}

GPtrArray *diff_functions(const struct diff *diff, const struct metric *metric) {
    g_auto(Changes) changes = {0};
    for (enum side side = OLD; side < SIDES; side++) {
        g_autoptr(GArray) samples = samples_of_view(diff->views[side], metric);
        changes_add(&changes, side, diff->views[side], samples, name_site, diff);
    }
    return changes_rank(&changes);
}

static const char *first_thread_name(const struct view *view) {
    const struct process *first = view->profile->processes->pdata[0];
    return process_thread(first, first->thread_count ? 0 : NONE)->name;
}

const char *diff_thread_label(const struct diff *diff, enum side side, const struct thread *thread) {
    const char *label = view_thread_label(diff->views[side], thread);
    return side == OLD && label == first_thread_name(diff->views[OLD]) ? first_thread_name(diff->views[NEW]) : label;
}

static const char *label_location(const struct call_source *source, const struct location *location) {
    return diff_label(source->data, source->view, location);
}

static const char *label_thread(const struct call_source *source, const struct thread *thread) {
    return diff_thread_label(source->data, source->is_old ? OLD : NEW, thread);
}

struct call_tree *diff_tree(const struct diff *diff, const struct metric *metric, unsigned shape,
                            const char *(*relabel)(const char *label, bool last)) {
    struct call_tree *tree = call_tree_create_empty();
    /* The new side goes first, so that nodes have today's lines. */
    for (int side = NEW; side >= OLD; side--) {
        g_autoptr(GArray) samples = samples_of_view(diff->views[side], metric);
        call_tree_merge(tree, &(struct call_source){diff->views[side], samples, shape, side == OLD, label_location,
                                                    label_thread, relabel, diff});
    }
    call_tree_finish(tree);
    return tree;
}

static int compare_stacks(const void *left, const void *right) {
    const struct diff_stack *a = left, *b = right;
    return quantity_descending(a->values[NEW] - a->values[OLD], b->values[NEW] - b->values[OLD]);
}

GArray *diff_stacks(const struct call_tree *tree) {
    GArray *stacks = g_array_new(FALSE, FALSE, sizeof(struct diff_stack));
    int depth = 0;
    for (const struct call_node *node = &tree->root; node; node = call_node_next(node, &depth)) {
        struct diff_stack stack = {node, {node->old_self, node->self}};
        if (node->old_self || node->self)
            g_array_append_val(stacks, stack);
    }
    g_array_sort(stacks, compare_stacks);
    return stacks;
}

GPtrArray *diff_stack_labels(const struct diff_stack *stack) {
    int depth = 0;
    for (const struct call_node *node = stack->node; node->parent; node = node->parent)
        depth++;
    GPtrArray *labels = g_ptr_array_new();
    g_ptr_array_set_size(labels, depth);
    for (const struct call_node *node = stack->node; node->parent; node = node->parent)
        labels->pdata[--depth] = (void *)node->label;
    return labels;
}

static void warn_of_one_sided(const struct diff *diff, enum side side, GPtrArray *warnings) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 0; i < METRICS; i++)
        if (side_has(diff->views[side], &metrics[i]) && !diff_covers(diff, &metrics[i]))
            g_ptr_array_add(names, (void *)metrics[i].name);
    g_autofree char *list = words_list(names, METRICS);
    if (names->len)
        g_ptr_array_add(warnings, g_strdup_printf("Not compared, since only the %s profile recorded them: %s.",
                                                  side_names[side], list));
}

GPtrArray *diff_warnings(const struct diff *diff, const struct metric *metric) {
    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) old_warnings = warnings_collect(diff->views[OLD], metric);
    g_autoptr(GPtrArray) new_warnings = warnings_collect(diff->views[NEW], metric);
    const GPtrArray *own[SIDES] = {old_warnings, new_warnings};
    for (enum side side = OLD; side < SIDES; side++) {
        for (unsigned i = 0; i < own[side]->len; i++) {
            const char *text = own[side]->pdata[i];
            bool both = g_ptr_array_find_with_equal_func((GPtrArray *)own[!side], text, g_str_equal, NULL);
            if (!both || side == OLD)
                g_ptr_array_add(warnings, g_strdup_printf("%s: %s", both ? "both" : side_names[side], text));
        }
        if (!metric)
            warn_of_one_sided(diff, side, warnings);
    }
    return warnings;
}
