#include "analyzer/derive/sizes.h"

#include "analyzer/base/hash.h"
#include "include/ledger/histogram.h"

#include <math.h>

/* As the library samples: see preload/heap/block_stats.h. */
enum { EXACT_BLOCKS = 256, SAMPLE_WEIGHT = 128 };

struct blocks {
    struct row rest; /* what no row of sizes accounts for; first, since it is the key */
    int64_t count, sampled_count;
    bool is_noise;
};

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
    GArray *rows = process_copy_rows(process, TABLE_SIZES);
    ARRAY_EACH (struct row, rows, row) {
        struct blocks *blocks = blocks_of(all, row);
        if (!blocks->is_noise || !row->sizes.count)
            continue;
        int64_t count = quantity_scale(blocks->count, row->sizes.count, blocks->sampled_count);
        blocks->count -= count;
        blocks->sampled_count -= row->sizes.count;
        row->sizes.bytes = (int64_t)MIN((__int128)row->sizes.bytes * count / row->sizes.count, INT64_MAX);
        row->sizes.count = count;
    }
    ROWS_EACH (process, TABLE_HEAP, row) {
        struct blocks *blocks = blocks_of(all, row);
        if (blocks->is_noise || blocks->rest.sizes.count <= 0)
            continue;
        blocks->rest.bucket =
            (int32_t)ledger_bucket_of((uint64_t)(blocks->rest.sizes.bytes / blocks->rest.sizes.count));
        g_array_append_val(rows, blocks->rest);
        blocks->rest.sizes.count = 0;
    }
    process_set_rows(process, TABLE_ALL_SIZES, rows);
}

void sizes_derive(struct process *process) {
    if (process->has_sizes)
        complete_sizes(process);
    ROWS_EACH (process, TABLE_LIFETIMES, row) {
        if (row->thread == NONE || !row->lifetimes.count)
            continue;
        struct bucket bucket = {(int64_t)ledger_bucket_low((unsigned)CLAMP(row->bucket, 0, LEDGER_BUCKETS - 1)),
                                row->lifetimes.count};
        histogram_merge(&process->threads[row->thread].histograms[DISTRIBUTION_ALLOC_LIFETIME],
                        &(struct histogram){bucket.count, row->lifetimes.time_ns, row->lifetimes.time_ns / bucket.count,
                                            &bucket, 1});
    }
}
