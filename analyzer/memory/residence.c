#include "analyzer/memory/residence.h"

#include "analyzer/memory/memory.h"

#include <string.h>

const struct part_info parts[PARTS] = {
    [PART_HEAP] = {"heap", "live blocks"},
    [PART_OVERHEAD] = {"allocator-overhead", "their headers and rounding"},
    [PART_FREE] = {"allocator-free", "freed, but not given back"},
    [PART_MAPPED] = {"mapped", "the program's own mappings and sbrk"},
    [PART_SHARED] = {"shared", "shared memory"},
    [PART_STACKS] = {"stacks", "of threads"},
    [PART_GLOBALS] = {"globals", "of the program and its libraries"},
    [PART_FILES] = {"files", "code and mapped files"},
    [PART_INHERITED] = {"inherited", "its parent's, from before the fork"},
    [PART_PROFILER] = {"profiler", "libprof's own tables and code"},
    [PART_UNKNOWN] = {"unknown", "no owner was found"},
};

bool residence_is_of_glibc(const struct process *process) {
    return !process->own_malloc && !process->linked_allocator &&
           (!*process->allocator || strstr(process->allocator, "libc.so"));
}

/* A census is taken when memory has moved, so the likeness of its figures matters more than its time. */
static const struct census *choose_census(const struct process *process, const struct point *point,
                                          int64_t private_bytes) {
    const struct census *best = NULL;
    int64_t least = INT64_MAX;
    ARRAY_EACH (const struct census, process->censuses, census) {
        int64_t distance = ABS(census->private_bytes - private_bytes) +
                           ABS(census->heap_bytes - point->heap_bytes) / 2 +
                           MIN(ABS(census->mapped_bytes - point->mapped_bytes), private_bytes) / 4;
        distance -= census->thorough ? private_bytes / 50 : 0;
        if (!best || distance < least ||
            (distance == least && ABS(census->time_ns - point->time_ns) < ABS(best->time_ns - point->time_ns))) {
            least = distance;
            best = census;
        }
    }
    return best;
}

/* For each KiB of the heap, from the mean size of each stack's blocks. */
static int64_t overhead_per_kib(const struct process *process, const struct point *point) {
    int64_t peak_bytes = timeline_heap_peak_bytes(process), live_bytes = 0;
    ROWS_EACH (process, TABLE_HEAP, row)
        live_bytes += row->heap.live_bytes;
    bool is_peak = ABS(peak_bytes - point->heap_bytes) < ABS(live_bytes - point->heap_bytes);
    bool is_glibc = residence_is_of_glibc(process);
    double overhead_bytes = 0;
    ROWS_EACH (process, TABLE_HEAP, row) {
        int64_t count = is_peak ? row->heap.alloc_count : row->heap.live_count;
        int64_t size = CLAMP((is_peak ? row->heap.alloc_bytes : row->heap.live_bytes) / MAX(count, 1), 1, 1 << 30);
        int64_t taken = is_glibc ? MAX((size + 23) / 16 * 16, 32)
                                 : (size + 15) / 16 * 16 + (size > 128 && size < 16384 ? size / 12 : 0);
        overhead_bytes +=
            (double)(is_peak ? row->heap.peak_bytes : row->heap.live_bytes) * (double)(taken - size) / (double)size;
    }
    return (int64_t)(overhead_bytes * 1024 / (double)MAX(is_peak ? peak_bytes : live_bytes, 1));
}

/* Gives a part at most what is left. */
static void give(struct residence *residence, enum part part, int64_t bytes, int64_t *left_bytes) {
    bytes = CLAMP(bytes, 0, *left_bytes);
    residence->bytes[part] += bytes;
    *left_bytes -= bytes;
}

/* The mappings' part of what has come or gone since the census: by how much they and the heap have moved that way, or
 * else by where there was room for it. */
static int64_t mapped_change(const struct census *census, const struct point *point, int64_t change_bytes) {
    int64_t sign = change_bytes < 0 ? -1 : 1, size = ABS(change_bytes);
    int64_t mapped = CLAMP(sign * (point->mapped_bytes - census->mapped_bytes), 0, size);
    int64_t heap = CLAMP(sign * (point->heap_bytes - census->heap_bytes), 0, size);
    if (sign > 0 && mapped + heap < size / 2) {
        mapped += CLAMP(census->mapped_bytes - census->mapped_resident_bytes, 0, size);
        heap += MIN(census->absent_bytes, size);
    }
    if (mapped + heap < size / 2) {
        mapped += census->mapped_resident_bytes;
        heap += census->allocator_bytes;
    }
    return sign * quantity_scale(size, mapped, mapped + heap);
}

/* A child's inherited memory can only shrink. So a fall between the census and the point is that memory's, as far as
 * the child's own heap does not explain it. */
static void give_inherited(struct residence *residence, int64_t *change_bytes, int64_t *left_bytes) {
    const struct census *census = residence->census;
    const struct point *point = residence->point;
    int64_t bytes = census->inherited_bytes;
    if (!bytes)
        return;
    int64_t own_change_bytes = 2 * (point->heap_bytes - census->heap_bytes);
    if (point->time_ns < census->time_ns)
        bytes += MAX(*change_bytes - MAX(own_change_bytes, 0), 0);
    else
        bytes += MIN(*change_bytes - MIN(own_change_bytes, 0), 0);
    give(residence, PART_INHERITED, bytes, left_bytes);
    *change_bytes -= residence->bytes[PART_INHERITED] - census->inherited_bytes;
    if (census->sharing == SHARING_READ)
        residence->still_shared_bytes = MIN(census->still_shared_bytes, residence->bytes[PART_INHERITED]);
}

static void divide_by_census(struct residence *residence, int64_t *left_bytes) {
    const struct census *census = residence->census;
    const struct point *point = residence->point;
    int64_t change_bytes = *left_bytes - census->private_bytes;
    /* Earlier releases counted a parent's mappings among the child's own. */
    int64_t inherited_bytes = MAX(census->mapped_resident_bytes - census->mapped_bytes, 0);
    int64_t mapped_bytes = CLAMP(census->mapped_resident_bytes + mapped_change(census, point, change_bytes), 0,
                                 point->mapped_bytes + inherited_bytes);
    change_bytes -= mapped_bytes - census->mapped_resident_bytes;
    /* The allocator does not grow beyond what was ever asked of it, with as much again for overhead. */
    change_bytes = MIN(change_bytes, census->unrecorded_bytes
                                         ? change_bytes
                                         : 2 * MIN(timeline_heap_peak_bytes(residence->process), *left_bytes));
    give(residence, PART_STACKS, census->stack_bytes, left_bytes);
    give(residence, PART_GLOBALS, census->global_bytes, left_bytes);
    give(residence, PART_MAPPED, mapped_bytes, left_bytes);
    give_inherited(residence, &change_bytes, left_bytes);
    int64_t allocator_bytes = CLAMP(census->allocator_bytes + change_bytes, 0, *left_bytes);
    *left_bytes -= allocator_bytes;

    int64_t touched_bytes = MAX(change_bytes - MAX(point->heap_bytes - census->heap_bytes, 0), 0);
    int64_t absent_bytes =
        quantity_scale(census->absent_bytes, MIN(point->heap_bytes, census->heap_bytes), census->heap_bytes);
    give(residence, PART_HEAP, point->heap_bytes - MAX(absent_bytes - touched_bytes, 0), &allocator_bytes);
    residence->absent_bytes = point->heap_bytes - residence->bytes[PART_HEAP];
    bool is_counted = census->thorough && ABS(census->heap_bytes - point->heap_bytes) <= point->heap_bytes / 20;
    give(residence, PART_OVERHEAD,
         is_counted ? census->overhead_bytes
                    : residence->bytes[PART_HEAP] / 1024 * overhead_per_kib(residence->process, point),
         &allocator_bytes);
    give(residence, PART_HEAP, census->unrecorded_bytes ? census->unrecorded_bytes + MAX(change_bytes, 0) : 0,
         &allocator_bytes);
    residence->bytes[PART_FREE] = allocator_bytes;
}

/* For a process that was too small and short for a census, and for the profiles of earlier releases. */
static void divide_by_totals(struct residence *residence, int64_t *left_bytes) {
    const struct point *point = residence->point;
    give(residence, PART_HEAP, point->heap_bytes, left_bytes);
    give(residence, PART_OVERHEAD, residence->bytes[PART_HEAP] / 1024 * overhead_per_kib(residence->process, point),
         left_bytes);
    give(residence, PART_MAPPED, point->mapped_bytes, left_bytes);
    residence->absent_bytes = point->heap_bytes - residence->bytes[PART_HEAP];
    int64_t most_bytes = 0;
    for (const struct point *earlier = residence->process->points; earlier < point; earlier++)
        most_bytes = MAX(most_bytes, earlier->heap_bytes);
    give(residence, PART_FREE, most_bytes - point->heap_bytes, left_bytes);
}

static struct residence residence_at(const struct process *process, const struct point *point) {
    struct residence residence = {process, .point = point, .still_shared_bytes = NONE};
    if (!point)
        return residence;
    int64_t left_bytes = point->program_rss_bytes;
    residence.bytes[PART_PROFILER] = point->rss_bytes - left_bytes;
    give(&residence, PART_SHARED, MIN(point->shared_bytes, point->program_file_bytes), &left_bytes);
    give(&residence, PART_FILES, point->program_file_bytes - point->shared_bytes, &left_bytes);
    residence.census = choose_census(process, point, left_bytes);
    (residence.census ? divide_by_census : divide_by_totals)(&residence, &left_bytes);
    residence.bytes[PART_UNKNOWN] = left_bytes;
    return residence;
}

struct residence residence_largest(const struct process *process) {
    const struct point *chosen = NULL;
    int64_t most_bytes = 1, longest_ns = -1;
    for (size_t i = 0; i < process->point_count; i++)
        most_bytes = MAX(most_bytes, process->points[i].program_rss_bytes);
    for (size_t i = 0; i < process->point_count; i++) {
        const struct point *point = &process->points[i];
        int64_t held_ns = i + 1 < process->point_count ? point[1].time_ns - point->time_ns : 0;
        if (point->program_rss_bytes >= most_bytes - most_bytes / 200 && held_ns > longest_ns) {
            longest_ns = held_ns;
            chosen = point;
        }
    }
    return residence_at(process, chosen);
}

struct residence residence_peak(const struct process *process) {
    struct residence residence = residence_largest(process);
    if (residence.point)
        residence.missed_bytes = MAX(process->peaks.resident_bytes - residence.point->program_rss_bytes, 0);
    return residence;
}

struct residence residence_last(const struct process *process) {
    size_t count = process->point_count;
    while (count && !process->points[count - 1].program_rss_bytes)
        count--;
    return residence_at(process, count ? &process->points[count - 1] : NULL);
}

static void hold(struct view *view, const struct process *process, GArray *holdings, enum part part, int32_t stack,
                 int64_t bytes) {
    const struct location *location = view_site(view, process, stack);
    struct holding added = {location, view_place(view, location), stack, part, bytes};
    ARRAY_EACH (struct holding, holdings, holding) {
        if (holding->place == added.place && holding->part == part) {
            holding->bytes += bytes;
            return;
        }
    }
    g_array_append_val(holdings, added);
}

/* Sites cannot hold more than their part has. */
static void fit(GArray *holdings, enum part part, int64_t bytes) {
    int64_t sum = 0;
    ARRAY_EACH (const struct holding, holdings, holding)
        sum += holding->part == part ? MAX(holding->bytes, 0) : 0;
    ARRAY_EACH (struct holding, holdings, holding)
        if (holding->part == part)
            holding->bytes = quantity_scale(MAX(holding->bytes, 0), MIN(bytes, sum), sum);
}

static int compare_holdings(const void *left, const void *right) {
    const struct holding *a = left, *b = right;
    return quantity_descending(a->bytes, b->bytes) ?: strcmp(a->place, b->place) ?: (int)a->part - (int)b->part;
}

GArray *residence_holdings(struct view *view, const struct residence *residence) {
    static const enum part part_of[] = {
        [SHARE_ABSENT] = PART_HEAP, [SHARE_MAPPED] = PART_MAPPED, [SHARE_SHARED] = PART_SHARED};
    GArray *holdings = g_array_new(FALSE, FALSE, sizeof(struct holding));
    const struct census *census = residence->census;
    if (!residence->point)
        return holdings;
    bool knows_mappings = census && census->mapped_resident_bytes >= residence->bytes[PART_MAPPED] / 2;
    ARRAY_EACH (const struct share, residence->point->shares, share)
        if (!share->mapped || !knows_mappings)
            hold(view, residence->process, holdings, share->mapped ? PART_MAPPED : PART_HEAP, share->stack,
                 share->bytes);
    for (size_t kind = 0; census && kind < G_N_ELEMENTS(part_of); kind++) {
        ARRAY_EACH (const struct share, census->shares[kind], share) {
            int64_t absent_bytes =
                quantity_scale(share->bytes, MIN(residence->absent_bytes, census->absent_bytes), census->absent_bytes);
            if (kind != SHARE_MAPPED || knows_mappings)
                hold(view, residence->process, holdings, part_of[kind], share->stack,
                     kind == SHARE_ABSENT ? -absent_bytes : share->bytes);
        }
    }
    for (size_t kind = 0; kind < G_N_ELEMENTS(part_of); kind++)
        fit(holdings, part_of[kind], residence->bytes[part_of[kind]]);
    g_array_sort(holdings, compare_holdings);
    while (holdings->len && !g_array_index(holdings, struct holding, holdings->len - 1).bytes)
        g_array_set_size(holdings, holdings->len - 1);
    return holdings;
}
