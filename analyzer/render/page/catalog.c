#include "analyzer/render/page/catalog.h"

#include "analyzer/base/words.h"
#include "analyzer/render/page/numbers.h"
#include "analyzer/render/palette.h"

/* Evaluates `entry` only for a key that is new. */
#define NUMBER(catalog, list, first, second, entry)                                                                    \
    ({                                                                                                                 \
        bool is_new;                                                                                                   \
        guint number = numbering_add((catalog)->numberings[list], first, second, &is_new);                             \
        if (is_new)                                                                                                    \
            json_array_append_new((catalog)->lists[list], entry);                                                      \
        number;                                                                                                        \
    })

struct node {
    struct row_key of; /* its parent as the stack, and its place as the key */
    guint number;      /* plus one */
};

struct catalog *catalog_create(struct view *view, const struct diff *diff) {
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){diff,
                                .process_numbers = g_hash_table_new(NULL, NULL),
                                .nodes = row_map_make(sizeof(struct node)),
                                .node_distances = g_string_new(NULL),
                                .node_places = g_string_new(NULL),
                                .node_of_call = g_array_new(FALSE, TRUE, sizeof(guint)),
                                .unnumbered = g_ptr_array_new()};
    for (int list = 0; list < LISTS; list++) {
        catalog->numberings[list] = numbering_create();
        catalog->lists[list] = json_array();
    }
    for (guint i = 0; !diff && i < view->profile->processes->len; i++) {
        const struct process *process = view->profile->processes->pdata[i];
        g_hash_table_insert(catalog->process_numbers, (void *)process->id, GUINT_TO_POINTER(i));
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                catalog_thread(catalog, view, thread);
    }
    return catalog;
}

json_t *catalog_finish(struct catalog *catalog) {
    static const char *const names[LISTS] = {"origins", "functions", "places", "sites", "threads", "locks"};
    json_t *object = json_pack("{s{so so}}", "nodes", "parent", numbers_finish(catalog->node_distances), "place",
                               numbers_finish(catalog->node_places));
    for (int list = 0; list < LISTS; list++) {
        json_object_set_new(object, names[list], catalog->lists[list]);
        numbering_destroy(catalog->numberings[list]);
    }
    g_hash_table_unref(catalog->process_numbers);
    row_map_deinit(&catalog->nodes);
    g_array_unref(catalog->node_of_call);
    g_ptr_array_unref(catalog->unnumbered);
    g_free(catalog);
    return object;
}

void catalog_forget_view(struct catalog *catalog) {
    catalog->last_view = NULL;
    g_array_set_size(catalog->node_of_call, 0);
}

static guint origin_of(struct catalog *catalog, const struct location *location) {
    struct origin origin = palette_origin(location);
    return NUMBER(catalog, LIST_ORIGINS, origin.name, NULL,
                  json_pack("{ss si si}", "name", origin.name, "hue", origin.hue, "saturation", origin.saturation));
}

static const char *file_of(const struct location *location) {
    return location->file ? words_base_name(location->file) : "";
}

static json_t *describe_function(struct catalog *catalog, const char *label, const struct location *location) {
    struct tint tint = palette_tint(location);
    return json_pack("{ss si si si}", "name", label, "origin", origin_of(catalog, location), "shade", tint.shade,
                     "drift", tint.drift);
}

static const char *label_of(const struct catalog *catalog, struct view *view, const struct location *location) {
    return catalog->diff ? diff_label(catalog->diff, view, location) : view_label(view, location);
}

static json_t *describe_place(struct catalog *catalog, struct view *view, const struct location *location) {
    const char *label = label_of(catalog, view, location);
    guint function = NUMBER(catalog, LIST_FUNCTIONS, label, NULL, describe_function(catalog, label, location));
    return json_pack("{si ss si}", "function", function, "file", file_of(location), "line",
                     catalog->diff ? 0 : location->line);
}

guint catalog_place(struct catalog *catalog, struct view *view, const struct location *location) {
    const void *key = catalog->diff ? (const void *)label_of(catalog, view, location) : location;
    return NUMBER(catalog, LIST_PLACES, key, NULL, describe_place(catalog, view, location));
}

/* Both numbers are plus one. */
static guint add_node(struct catalog *catalog, guint parent, guint place) {
    struct node *node = row_map_get(&catalog->nodes, (struct row_key){NONE, (int32_t)parent, (int32_t)place});
    if (!node->number) {
        node->number = catalog->nodes.records->len;
        numbers_add(catalog->node_distances, node->number - parent);
        numbers_add(catalog->node_places, place);
    }
    return node->number;
}

guint catalog_node(struct catalog *catalog, struct view *view, const struct process *process, int32_t stack) {
    if (catalog->last_view != view)
        catalog_forget_view(catalog);
    catalog->last_view = view;
    g_ptr_array_set_size(catalog->unnumbered, 0);
    guint node = 0;
    for (const struct call *call = view_call(view, process, stack); call && !node; call = call->caller)
        if (!(node = *(guint *)numbering_slot(catalog->node_of_call, call->id)))
            g_ptr_array_add(catalog->unnumbered, (void *)call);
    for (guint i = catalog->unnumbered->len; i-- > 0;) {
        const struct call *call = catalog->unnumbered->pdata[i];
        node = g_array_index(catalog->node_of_call, guint, call->id) =
            add_node(catalog, node, catalog_place(catalog, view, call->location));
    }
    return node - 1;
}

guint catalog_site(struct catalog *catalog, struct view *view, const struct process *process, int32_t stack, int kind) {
    const struct location *location = view_site(view, process, stack);
    const char *name = catalog->diff ? label_of(catalog, view, location) : view_place(view, location);
    return NUMBER(catalog, LIST_SITES, name, GINT_TO_POINTER(kind),
                  json_pack("{ss si ss*}", "name", name, "place", catalog_place(catalog, view, location), "kind",
                            kind == KIND_OTHER ? NULL : kinds[kind].name));
}

guint catalog_process(const struct catalog *catalog, const struct process *process) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(catalog->process_numbers, process->id));
}

static json_t *describe_thread(struct catalog *catalog, struct view *view, const char *label,
                               const struct thread *thread) {
    const struct process *process = thread->process;
    const struct thread *uncut =
        process_thread(profile_find_process(view_whole(view)->profile, process), thread_index(thread));
    int64_t end_ns = thread->count > 1 ? process->duration_ns : quantity_add(thread->start_ns, uncut->lifetime_ns);
    return json_pack(
        "{ss ss ss sI si sI sI sI}", "label", label, "role", catalog->diff ? label : view_thread_role(view, thread),
        "name", thread->exact_name, "tid", (json_int_t)(catalog->diff ? 0 : thread->tid), "process",
        catalog_process(catalog, process), "start_ns", (json_int_t)quantity_add(process->offset_ns, thread->start_ns),
        "end_ns", (json_int_t)quantity_add(process->offset_ns, end_ns), "lifetime_ns", (json_int_t)uncut->lifetime_ns);
}

guint catalog_thread(struct catalog *catalog, struct view *view, const struct thread *thread) {
    const struct process *process = thread->process;
    if (catalog->diff) {
        const char *label = diff_thread_label(catalog->diff, view == catalog->diff->views[NEW] ? NEW : OLD, thread);
        return NUMBER(catalog, LIST_THREADS, label, NULL, describe_thread(catalog, view, label, thread));
    }
    return NUMBER(catalog, LIST_THREADS, process->id, GINT_TO_POINTER(thread_index(thread)),
                  describe_thread(catalog, view, view_role_label(view, thread), thread));
}

guint catalog_lock(struct catalog *catalog, const char *name) {
    return NUMBER(catalog, LIST_LOCKS, name, NULL, json_string(name));
}
