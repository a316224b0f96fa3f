#include "analyzer/profile/histogram.h"

#include <glib.h>
#include <stdbool.h>

#define DESCRIBE(id, name, description, event, unit) {name, description, event, UNIT_##unit},
const struct distribution_info distributions[DISTRIBUTIONS] = {SCHEMA_HISTOGRAMS(DESCRIBE)};

static int64_t bucket_width(int64_t value) {
    return value < 16 ? 1 : INT64_C(1) << (60 - __builtin_clzll((uint64_t)value));
}

int64_t histogram_bucket_high(int64_t low) {
    return low | (bucket_width(low) - 1);
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    if (!from->bucket_count)
        return;
    struct bucket *merged = g_new(struct bucket, into->bucket_count + from->bucket_count);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < into->bucket_count || j < from->bucket_count;) {
        bool ours = j == from->bucket_count || (i < into->bucket_count && into->buckets[i].low < from->buckets[j].low);
        struct bucket next = ours ? into->buckets[i++] : from->buckets[j++];
        if (count && merged[count - 1].low == next.low)
            merged[count - 1].count = quantity_add(merged[count - 1].count, next.count);
        else
            merged[count++] = next;
    }
    g_free(into->buckets);
    *into = (struct histogram){quantity_add(into->count, from->count), quantity_add(into->sum, from->sum),
                               MAX(into->max, from->max), merged, count};
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier) {
    size_t count = 0;
    histogram->count = 0;
    for (size_t i = 0, j = 0; i < histogram->bucket_count; i++) {
        struct bucket bucket = histogram->buckets[i];
        while (j < earlier->bucket_count && earlier->buckets[j].low < bucket.low)
            j++;
        bucket.count -=
            j < earlier->bucket_count && earlier->buckets[j].low == bucket.low ? earlier->buckets[j].count : 0;
        if (bucket.count > 0) {
            histogram->buckets[count++] = bucket;
            histogram->count = quantity_add(histogram->count, bucket.count);
        }
    }
    histogram->bucket_count = count;
    histogram->sum = MAX(histogram->sum - earlier->sum, 0);
    histogram->max = count ? MIN(histogram->max, histogram_bucket_high(histogram->buckets[count - 1].low)) : 0;
}

void histogram_add(struct histogram *histogram, int64_t value) {
    struct bucket bucket = {value & ~(bucket_width(value) - 1), 1};
    histogram_merge(histogram, &(struct histogram){1, value, value, &bucket, 1});
}

void histogram_deinit(struct histogram *histogram) {
    g_free(histogram->buckets);
    *histogram = (struct histogram){0};
}

int64_t histogram_percentile(const struct histogram *histogram, int percent) {
    int64_t rank = histogram->count - quantity_scale(histogram->count, 100 - percent, 100), seen = 0;
    for (size_t i = 0; rank < histogram->count && i < histogram->bucket_count; i++) {
        int64_t low = histogram->buckets[i].low;
        seen = quantity_add(seen, histogram->buckets[i].count);
        if (seen >= rank)
            return MIN(quantity_add(low, bucket_width(low) / 2), histogram->max);
    }
    return histogram->max;
}

int64_t histogram_mean(const struct histogram *histogram) {
    return histogram->count ? histogram->sum / histogram->count : 0;
}
