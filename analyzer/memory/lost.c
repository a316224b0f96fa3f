#include "analyzer/memory/lost.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/figures/samples.h"

#include <string.h>

const struct metric lost_mappings_metric = {
    .event = "leaks",
    .unit = UNIT_BYTES,
    .sources = {{TABLE_LOST_MAPPINGS, offsetof(struct row, lost_mappings.bytes), false}},
    .count = {"mapping", offsetof(struct row, lost_mappings.count)},
};

/* Cycles while they are gathered. */
struct tally {
    GArray *members; /* samples, of blocks */
    int64_t count, bytes;
};

static struct tally *find_tally(GHashTable *tallies, GPtrArray *in_order, char *key) {
    struct tally *tally = g_hash_table_lookup(tallies, key);
    if (!tally) {
        tally = g_memdup2(&(struct tally){.members = g_array_new(FALSE, FALSE, sizeof(struct sample))}, sizeof(*tally));
        g_ptr_array_add(in_order, tally);
    }
    g_hash_table_insert(tallies, key, tally);
    return tally;
}

static void destroy_tally(void *tally) {
    g_array_unref(((struct tally *)tally)->members);
    g_free(tally);
}

static GPtrArray *gather_by_stacks(const GArray *leaks) {
    GPtrArray *all = g_ptr_array_new_with_free_func(destroy_tally);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    SAMPLES_EACH (leaks, sample) {
        const struct row *row = sample->row;
        if (!row->cycle)
            continue;
        struct tally *tally = find_tally(known, all, g_strdup_printf("%d %s", row->cycle, sample->thread->process->id));
        tally->count += row->other_stack == NONE ? row->leaks.count : 0;
        tally->bytes += row->leaks.bytes;
        if (row->leaks.cycle_count)
            g_array_append_vals(tally->members,
                                &(struct sample){sample->thread, row, row->stack, row->leaks.cycle_count}, 1);
    }
    return all;
}

static int compare_places(const void *left, const void *right) {
    return strcmp((*(struct site *const *)left)->place, (*(struct site *const *)right)->place);
}

static char *key_of_sites(struct view *view, const GArray *members) {
    g_autoptr(GPtrArray) sites = sites_rank(view, members);
    g_ptr_array_sort(sites, compare_places);
    GString *key = g_string_new(NULL);
    POINTERS_EACH (const struct site, sites, site)
        g_string_append_printf(key, "%s\n", site->place);
    return g_string_free(key, FALSE);
}

static void destroy_cycle(void *cycle) {
    g_ptr_array_unref(((struct leak_cycle *)cycle)->sites);
    g_free(cycle);
}

static int compare_cycles(const void *left, const void *right) {
    return quantity_descending((*(struct leak_cycle *const *)left)->bytes, (*(struct leak_cycle *const *)right)->bytes);
}

GPtrArray *lost_cycles(struct view *view, const GArray *leaks) {
    g_autoptr(GPtrArray) by_stacks = gather_by_stacks(leaks);
    g_autoptr(GPtrArray) by_sites = g_ptr_array_new_with_free_func(destroy_tally);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    POINTERS_EACH (const struct tally, by_stacks, part) {
        if (!part->count || !part->members->len) /* filters or suppressions have taken the cycle itself */
            continue;
        struct tally *tally = find_tally(known, by_sites, key_of_sites(view, part->members));
        g_array_append_vals(tally->members, part->members->data, part->members->len);
        tally->count += part->count;
        tally->bytes += part->bytes;
    }
    GPtrArray *cycles = g_ptr_array_new_with_free_func(destroy_cycle);
    POINTERS_EACH (const struct tally, by_sites, tally) {
        struct leak_cycle cycle = {sites_rank(view, tally->members), tally->count, tally->bytes};
        g_ptr_array_add(cycles, g_memdup2(&cycle, sizeof(cycle)));
    }
    g_ptr_array_sort(cycles, compare_cycles);
    return cycles;
}

GPtrArray *lost_mappings(struct view *view) {
    GPtrArray *sites = sites_of_metric(view, &lost_mappings_metric);
    if (sites_total(sites) < LOST_MAPPINGS_LEAST_BYTES)
        g_ptr_array_set_size(sites, 0);
    return sites;
}
