/* The single waits that the page's timeline draws, each with its cause. */
#include "analyzer/figures/locks.h"
#include "analyzer/figures/slices.h"
#include "analyzer/render/page/data.h"
#include "analyzer/wording/wording.h"

enum { MOST_WAITS = 20000 };

static int longest_first(const void *left, const void *right) {
    return quantity_descending((*(const struct slice *const *)left)->duration_ns,
                               (*(const struct slice *const *)right)->duration_ns);
}

static json_t *describe_cause(struct catalog *catalog, struct view *view, const struct slice *slice) {
    struct cause cause = slices_cause(slice);
    if (!cause.thread)
        return NULL;
    return json_pack("{si si ss}", "thread", catalog_thread(catalog, view, cause.thread), "node",
                     catalog_node(catalog, view, cause.thread->process, cause.stack), "text",
                     wording_of_cause(view, slice, &cause));
}

static json_t *describe_wait(struct catalog *catalog, struct view *view, const struct slice *slice, bool is_slow) {
    const struct process *process = slice->thread->process;
    return json_pack("{si sI sI ss si si ss* so* sb}", "thread", catalog_thread(catalog, view, slice->thread),
                     "start_ns", (json_int_t)slices_start_ns(slice), "duration_ns", (json_int_t)slice->duration_ns,
                     "kind", kinds[slice->kind].name, "node", catalog_node(catalog, view, process, slice->stack),
                     "site", catalog_site(catalog, view, process, slice->stack, slice->kind), "lock",
                     kind_is_lock(slice->kind) ? locks_name(view, process, slice->lock) : NULL, "cause",
                     describe_cause(catalog, view, slice), "isSlow", is_slow);
}

json_t *html_waits(struct catalog *catalog, struct view *view) {
    g_autoptr(GArray) slowest = slices_slowest(view);
    g_autoptr(GHashTable) is_slow = g_hash_table_new(NULL, NULL);
    ARRAY_EACH (const struct slow_wait, slowest, wait)
        g_hash_table_add(is_slow, (void *)wait->slice);
    g_autoptr(GPtrArray) waits = g_ptr_array_new();
    PROCESSES_EACH (view->profile, process)
        ARRAY_EACH (const struct slice, process->slices, slice)
            if (slice_is_wait(slice) && view_keeps_thread(view, slice->thread) &&
                view_keeps_stack(view, process, slice->stack))
                g_ptr_array_add(waits, (void *)slice);
    g_ptr_array_sort(waits, longest_first);
    json_t *list = json_array();
    for (guint i = 0; i < MIN(waits->len, MOST_WAITS); i++)
        json_array_append_new(
            list, describe_wait(catalog, view, waits->pdata[i], g_hash_table_contains(is_slow, waits->pdata[i])));
    return list;
}
