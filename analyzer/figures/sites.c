#include "analyzer/figures/sites.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"

#include <string.h>

enum { MAX_SKIPPED = 8 };

static void destroy_site(void *data) {
    struct site *site = data;
    g_array_unref(site->samples);
    g_free(site);
}

static int compare_sites(const void *left, const void *right) {
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    return quantity_descending(a->value, b->value) ?: strcmp(a->place, b->place) ?: a->kind - b->kind;
}

GPtrArray *sites_rank(struct view *view, const GArray *samples) {
    GPtrArray *sites = g_ptr_array_new_with_free_func(destroy_site);
    struct site *known = NULL;
    SAMPLES_EACH (samples, sample) {
        const struct location *location = view_site(view, sample->thread->process, sample->stack);
        struct site key = {.location = location, .place = view_place(view, location), .kind = sample->row->kind};
        struct site *site;
        HASH_FIND(hh, known, &key.place, MAP_KEY_BYTES(site, place, kind), site);
        if (!site) {
            key.samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
            site = g_memdup2(&key, sizeof(key));
            HASH_ADD(hh, known, place, MAP_KEY_BYTES(site, place, kind), site);
            g_ptr_array_add(sites, site);
        }
        site->value += sample->value;
        g_array_append_vals(site->samples, sample, 1);
    }
    HASH_CLEAR(hh, known);
    g_ptr_array_sort(sites, compare_sites);
    return sites;
}

GPtrArray *sites_of_metric(struct view *view, const struct metric *metric) {
    g_autoptr(GArray) samples = samples_of_view(view, metric);
    return sites_rank(view, samples);
}

int64_t sites_total(const GPtrArray *sites) {
    int64_t total = 0;
    for (unsigned i = 0; i < sites->len; i++)
        total += ((const struct site *)sites->pdata[i])->value;
    return total;
}

const struct sample *site_heaviest(const struct site *site) {
    const struct sample *heaviest = &g_array_index(site->samples, struct sample, 0);
    SAMPLES_EACH (site->samples, sample)
        if (sample->value > heaviest->value)
            heaviest = sample;
    return heaviest;
}

int64_t site_count(const struct site *site, const struct metric *metric) {
    int64_t count = 0;
    if (metric->count.noun)
        SAMPLES_EACH (site->samples, sample)
            count += G_STRUCT_MEMBER(int64_t, sample->row, metric->count.offset);
    return count;
}

int64_t sites_direct_bytes(const GArray *samples) {
    int64_t bytes = 0;
    SAMPLES_EACH (samples, sample)
        bytes += sample->row->other_stack == NONE ? sample->value : 0;
    return bytes;
}

/* Addresses tell a reader little, so they give way to a named caller that is near. */
static size_t skip_unnamed(const struct location *const *path, size_t from, size_t count) {
    for (size_t i = from; i < MIN(count, from + MAX_SKIPPED + 1); i++)
        if (path[i]->function->kind != FUNCTION_UNNAMED)
            return path[i]->function->kind == FUNCTION_NAMED ? i : from;
    return from;
}

struct call_tree *site_callers(struct view *view, const struct site *site, size_t depth) {
    struct call_tree *tree = call_tree_create_empty();
    size_t capacity = 1 + depth * (MAX_SKIPPED + 1);
    g_autofree const struct location **path = g_new(const struct location *, capacity);
    SAMPLES_EACH (site->samples, sample) {
        const struct process *process = sample->thread->process;
        size_t count = view_site_path(view, process, sample->stack, path, depth + 1);
        /* Look further only in stripped code: naming frames can be slow. */
        for (size_t i = 1; i < count && count == depth + 1; i++) {
            if (path[i]->function->kind == FUNCTION_UNNAMED) {
                count = view_site_path(view, process, sample->stack, path, capacity);
                break;
            }
        }
        struct call_node *node = &tree->root;
        for (size_t i = 1, added = 0; i < count && added < depth; i++, added++) {
            size_t first = i;
            i = skip_unnamed(path, first, count);
            const char *place = view_place(view, path[i]);
            g_autofree char *after_gap = i > first ? g_strconcat("... ", place, NULL) : NULL;
            node = call_tree_child(tree, node, after_gap ? words_intern_exact(after_gap) : place, path[i]);
        }
        call_node_add(node, sample->value);
    }
    call_tree_sort(tree, true);
    return tree;
}

const struct function *site_start_function(struct view *view, const struct site *site) {
    enum { MAX_DEPTH = 256 };
    const struct location *path[MAX_DEPTH];
    const struct sample *sample = site_heaviest(site);
    size_t count = view_site_path(view, sample->thread->process, sample->stack, path, MAX_DEPTH);
    size_t outer = count - 1;
    while (outer > 0 && view_is_closure(path[outer]->function))
        outer--;
    if (count < MAX_DEPTH && path[outer]->function->kind == FUNCTION_NAMED && !view_is_wrapper(view, path[outer]))
        return path[outer]->function;
    return NULL;
}

GPtrArray *site_wakers(struct view *view, const struct site *site) {
    g_autoptr(GArray) wakes = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (site->samples, sample) {
        const struct row *row = sample->row;
        struct sample wake = {process_thread(sample->thread->process, row->other_thread), row, row->other_stack,
                              sample->value};
        if (kind_has_waker(row->kind) && row->other_stack != NONE)
            g_array_append_val(wakes, wake);
    }
    return sites_rank(view, wakes);
}
