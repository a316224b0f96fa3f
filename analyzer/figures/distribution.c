#include "analyzer/figures/distribution.h"

#include "analyzer/base/hash.h"
#include "include/ledger/histogram.h"

#include <math.h>

/* As the library samples: see preload/record/samples.h. */
enum { EXACT_BLOCKS = 256, SAMPLE_WEIGHT = 128 };

/* The two tables have the same shape: a count, and a sum. */
G_STATIC_ASSERT(offsetof(struct row, sizes.count) == offsetof(struct row, lifetimes.count));
G_STATIC_ASSERT(offsetof(struct row, sizes.bytes) == offsetof(struct row, lifetimes.time_ns));

struct tally {
    int64_t counts[LEDGER_BUCKETS];
    int64_t sum, max;
};

struct blocks {
    struct row rest; /* what no row of sizes accounts for; first, since it is the key */
    int64_t count, sampled_count;
    bool is_noise;
};

static void tally_add(struct tally *tally, const struct row *row) {
    int64_t *count = &tally->counts[CLAMP(row->bucket, 0, LEDGER_BUCKETS - 1)];
    *count = quantity_add(*count, row->sizes.count);
    tally->sum = quantity_add(tally->sum, row->sizes.bytes);
    tally->max = MAX(tally->max, row->sizes.count ? row->sizes.bytes / row->sizes.count : 0);
}

static struct histogram tally_finish(const struct tally *tally) {
    struct histogram histogram = {.sum = tally->sum, .max = tally->max};
    for (unsigned i = 0; i < LEDGER_BUCKETS; i++) {
        if (!tally->counts[i])
            continue;
        histogram.buckets = g_renew(struct bucket, histogram.buckets, histogram.bucket_count + 1);
        histogram.buckets[histogram.bucket_count++] = (struct bucket){(int64_t)ledger_bucket_low(i), tally->counts[i]};
        histogram.count = quantity_add(histogram.count, tally->counts[i]);
    }
    return histogram;
}

static guint hash_blocks(const void *key) {
    const struct row *row = key;
    return hash_pair(GINT_TO_POINTER(row->stack), GINT_TO_POINTER(row->thread));
}

static gboolean equal_blocks(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    return a->stack == b->stack && a->thread == b->thread;
}

static struct blocks *blocks_of(GHashTable *all, const struct row *row) {
    struct blocks *blocks = g_hash_table_lookup(all, row);
    if (!blocks) {
        blocks = g_new(struct blocks, 1);
        *blocks = (struct blocks){.rest = {row->thread, row->stack, NONE, KIND_OTHER, NONE, .other_stack = NONE}};
        g_hash_table_add(all, blocks);
    }
    return blocks;
}

/* A block of its site's mean size got no row, so what is missing had that size; unless it is only the error of
 * sampling. */
static void complete_sizes(struct process *process) {
    g_autoptr(GHashTable) all = g_hash_table_new_full(hash_blocks, equal_blocks, g_free, NULL);
    ROWS_EACH (process, TABLE_HEAP, row) {
        struct blocks *blocks = blocks_of(all, row);
        blocks->count = blocks->rest.sizes.count += row->heap.alloc_count;
        blocks->rest.sizes.bytes += row->heap.alloc_bytes;
    }
    ROWS_EACH (process, TABLE_SIZES, row) {
        struct blocks *blocks = blocks_of(all, row);
        blocks->sampled_count += row->sizes.count;
        blocks->rest.sizes.count -= row->sizes.count;
        blocks->rest.sizes.bytes -= row->sizes.bytes;
        double error = 3 * sqrt((double)SAMPLE_WEIGHT * (double)MAX(blocks->sampled_count - EXACT_BLOCKS, 0));
        blocks->is_noise =
            blocks->sampled_count && ((double)blocks->rest.sizes.count <= error || blocks->rest.sizes.bytes < 0);
    }
    ROWS_EACH (process, TABLE_SIZES, row) {
        struct blocks *blocks = blocks_of(all, row);
        if (!blocks->is_noise || !row->sizes.count)
            continue;
        int64_t count = quantity_scale(blocks->count, row->sizes.count, blocks->sampled_count);
        blocks->count -= count;
        blocks->sampled_count -= row->sizes.count;
        row->sizes.bytes = (int64_t)MIN((__int128)row->sizes.bytes * count / row->sizes.count, INT64_MAX);
        row->sizes.count = count;
    }
    struct rows *sizes = &process->tables[TABLE_SIZES];
    sizes->rows = g_renew(struct row, sizes->rows, sizes->count + g_hash_table_size(all));
    ROWS_EACH (process, TABLE_HEAP, row) {
        struct blocks *blocks = blocks_of(all, row);
        if (blocks->is_noise || blocks->rest.sizes.count <= 0)
            continue;
        blocks->rest.bucket =
            (int32_t)ledger_bucket_of((uint64_t)(blocks->rest.sizes.bytes / blocks->rest.sizes.count));
        sizes->rows[sizes->count++] = blocks->rest;
        blocks->rest.sizes.count = 0;
    }
}

void distribution_complete(struct process *process) {
    if (process->has_sizes)
        complete_sizes(process);
    ROWS_EACH (process, TABLE_LIFETIMES, row) {
        row->thread = row->other_thread;
        if (row->thread == NONE || !row->lifetimes.count)
            continue;
        struct bucket bucket = {(int64_t)ledger_bucket_low((unsigned)CLAMP(row->bucket, 0, LEDGER_BUCKETS - 1)),
                                row->lifetimes.count};
        histogram_merge(&process->threads[row->thread].histograms[DISTRIBUTION_ALLOC_LIFETIME],
                        &(struct histogram){bucket.count, row->lifetimes.time_ns, row->lifetimes.time_ns / bucket.count,
                                            &bucket, 1});
    }
}

bool distribution_has_stacks(const struct view *view, enum distribution kind) {
    bool has_sizes = true;
    PROCESSES_EACH (view->profile, process)
        has_sizes &= process->has_sizes;
    return kind == DISTRIBUTION_ALLOC_LIFETIME || (kind == DISTRIBUTION_ALLOC_SIZE && has_sizes);
}

static bool is_by_stack(const struct view *view, enum distribution kind) {
    return (view->options.focus || view->options.ignore) && distribution_has_stacks(view, kind);
}

/* `thread` and `site` may be NULL. */
static struct histogram of_rows(struct view *view, enum distribution kind, const struct thread *thread,
                                const struct site *site) {
    enum table table = kind == DISTRIBUTION_ALLOC_SIZE ? TABLE_SIZES : TABLE_LIFETIMES;
    struct tally tally = {0};
    PROCESSES_EACH (view->profile, process) {
        ROWS_EACH (process, table, row) {
            const struct thread *own = process_thread(process, row->thread);
            if ((thread ? own == thread : view_keeps_thread(view, own)) &&
                view_keeps_stack(view, process, row->stack) &&
                (!site || view_place(view, view_site(view, process, row->stack)) == site->place))
                tally_add(&tally, row);
        }
    }
    return tally_finish(&tally);
}

struct histogram distribution_of_view(struct view *view, enum distribution kind) {
    if (is_by_stack(view, kind))
        return of_rows(view, kind, NULL, NULL);
    struct histogram merged = {0};
    PROCESSES_EACH (view->profile, process)
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                histogram_merge(&merged, &thread->histograms[kind]);
    return merged;
}

struct histogram distribution_of_thread(struct view *view, const struct thread *thread, enum distribution kind) {
    if (is_by_stack(view, kind))
        return of_rows(view, kind, thread, NULL);
    struct histogram copy = {0};
    histogram_merge(&copy, &thread->histograms[kind]);
    return copy;
}

struct histogram distribution_of_site(struct view *view, const struct site *site, enum distribution kind) {
    return view->profile->is_cut ? (struct histogram){0} : of_rows(view, kind, NULL, site);
}
