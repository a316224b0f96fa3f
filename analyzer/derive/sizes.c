#include "analyzer/derive/sizes.h"

#include "analyzer/profile/row_map.h"
#include "include/ledger/histogram.h"

#include <math.h>

/* As the library samples: see preload/heap/block_stats.h. */
enum { EXACT_BLOCKS = 256, SAMPLE_WEIGHT = 128 };

struct blocks {
    struct row_key of;
    bool is_noise;
    int64_t rest_count, rest_bytes; /* what no row of sizes accounts for */
    int64_t count, sampled_count;
};

static struct blocks *blocks_of(RowMap *all, const struct row *row) {
    return row_map_get(all, (struct row_key){row->thread, row->stack, NONE});
}

/* A block of its site's mean size got no row, so what is missing had that size; unless it is only the error of
 * sampling. */
static void complete_sizes(struct process *process) {
    g_auto(RowMap) all = row_map_make(sizeof(struct blocks));
    ROWS_EACH (process, TABLE_HEAP, row) {
        struct blocks *blocks = blocks_of(&all, row);
        blocks->count = blocks->rest_count += row->heap.alloc_count;
        blocks->rest_bytes += row->heap.alloc_bytes;
    }
    ROWS_EACH (process, TABLE_SIZES, row) {
        struct blocks *blocks = blocks_of(&all, row);
        blocks->sampled_count += row->sizes.count;
        blocks->rest_count -= row->sizes.count;
        blocks->rest_bytes -= row->sizes.bytes;
        double error = 3 * sqrt((double)SAMPLE_WEIGHT * (double)MAX(blocks->sampled_count - EXACT_BLOCKS, 0));
        blocks->is_noise = blocks->sampled_count && ((double)blocks->rest_count <= error || blocks->rest_bytes < 0);
    }
    GArray *rows = process_copy_rows(process, TABLE_SIZES);
    ARRAY_EACH (struct row, rows, row) {
        struct blocks *blocks = blocks_of(&all, row);
        if (!blocks->is_noise || !row->sizes.count)
            continue;
        int64_t count = quantity_scale(blocks->count, row->sizes.count, blocks->sampled_count);
        blocks->count -= count;
        blocks->sampled_count -= row->sizes.count;
        row->sizes.bytes = (int64_t)MIN((__int128)row->sizes.bytes * count / row->sizes.count, INT64_MAX);
        row->sizes.count = count;
    }
    POINTERS_EACH (const struct blocks, all.records, blocks) {
        if (blocks->is_noise || blocks->rest_count <= 0)
            continue;
        struct row rest = {blocks->of.thread, blocks->of.stack, NONE, KIND_OTHER, NONE, .other_stack = NONE};
        rest.bucket = (int32_t)ledger_bucket_of((uint64_t)(blocks->rest_bytes / blocks->rest_count));
        rest.sizes.count = blocks->rest_count;
        rest.sizes.bytes = blocks->rest_bytes;
        g_array_append_val(rows, rest);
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
