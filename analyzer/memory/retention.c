#include "analyzer/memory/retention.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/base/words.h"

#include <string.h>

static const struct retainer *retainer_at(const struct process *process, int32_t index) {
    return &g_array_index(process->retainers, struct retainer, index);
}

static const char *function_at(struct view *view, const struct process *process, int32_t stack) {
    return view_function_label(view, view_site(view, process, stack)->function);
}

static void name_root(struct view *view, const struct retainer *root, struct retention *retention) {
    const struct process *process = retention->process;
    bool has_stack = view_site(view, process, root->stack)->function->kind != FUNCTION_MARKER;
    g_autofree char *name = NULL;
    if (root->frame != NONE) {
        const struct function *global =
            names_of_data(view->profile->names, process, root->frame)->locations[0]->function;
        /* The fields and elements of one global are one root. */
        const char *offset = global->kind == FUNCTION_NAMED ? strstr(global->name, "+0x") : NULL;
        name = g_strndup(global->name, offset ? (size_t)(offset - global->name) : strlen(global->name));
        retention->root_kind = ROOT_GLOBAL;
    } else if (root->thread != NONE) {
        name = g_strconcat("thread ", view_role_label(view, &process->threads[root->thread]),
                           has_stack ? ", in " : NULL, function_at(view, process, root->stack), NULL);
        retention->root_kind = ROOT_THREAD;
    } else {
        name = g_strconcat(has_stack ? "a mapping from " : "memory of no known owner",
                           has_stack ? function_at(view, process, root->stack) : NULL, NULL);
        retention->root_kind = has_stack ? ROOT_MAPPING : ROOT_UNKNOWN;
    }
    retention->root = words_intern_exact(name);
}

/* A function that comes again closes a chain, and what lay between is left out. */
static void follow(struct view *view, const struct retainer *step, const struct retainer *last,
                   struct retention *retention) {
    if (step->parent == NONE) {
        name_root(view, step, retention);
        return;
    }
    follow(view, retainer_at(retention->process, step->parent), last, retention);
    const char *function = function_at(view, retention->process, step->stack);
    unsigned index;
    if (g_ptr_array_find(retention->path, function, &index))
        g_ptr_array_set_size(retention->path, (int)index);
    g_ptr_array_add(retention->path, (void *)function);
    if (retention->stack == NONE && step->count >= MIN(last->count, RETENTION_MANY_BLOCKS))
        retention->stack = step->stack;
}

static void destroy(void *data) {
    struct retention *retention = data;
    g_ptr_array_unref(retention->path);
    g_free(retention);
}

static int compare(const void *left, const void *right) {
    const struct retention *a = *(struct retention *const *)left, *b = *(struct retention *const *)right;
    return quantity_descending(a->bytes, b->bytes) ?: strcmp(a->root, b->root);
}

static void add(GPtrArray *all, GHashTable *known, struct retention *retention) {
    GString *text = g_string_new(retention->root);
    POINTERS_EACH (const char, retention->path, function)
        g_string_append_printf(text, "\n%s", function);
    g_autofree char *key = g_string_free(text, FALSE);
    struct retention *same = g_hash_table_lookup(known, key);
    if (!same) {
        g_hash_table_insert(known, g_steal_pointer(&key), retention);
        g_ptr_array_add(all, retention);
        return;
    }
    same->is_in_several |= retention->process != same->process;
    if (retention->bytes > same->bytes) {
        same->process = retention->process;
        same->stack = retention->stack;
    }
    same->count = quantity_add(same->count, retention->count);
    same->bytes = quantity_add(same->bytes, retention->bytes);
    destroy(retention);
}

static void *rank_all(struct view *view) {
    GPtrArray *all = g_ptr_array_new_with_free_func(destroy);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    PROCESSES_EACH (view->profile, process) {
        ARRAY_EACH (const struct retainer, process->retainers, step) {
            if (step->parent == NONE || !step->bytes || view->options.threads ||
                !view_keeps_stack(view, process, step->stack))
                continue;
            struct retention *retention = g_new(struct retention, 1);
            *retention = (struct retention){process, .path = g_ptr_array_new(), NONE, step->count, step->bytes, false};
            follow(view, step, step, retention);
            add(all, known, retention);
        }
    }
    g_ptr_array_sort(all, compare);
    return all;
}

const GPtrArray *retention_rank(struct view *view) {
    static const struct analysis analysis = {rank_all, (GDestroyNotify)g_ptr_array_unref};
    return view_result(view, &analysis);
}
