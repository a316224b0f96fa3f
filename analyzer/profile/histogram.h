/* Distributions, in the buckets that docs/format.md describes. */
#pragma once

#include "analyzer/base/quantity.h"
#include "include/schema/kinds.h"

#include <stddef.h>

#define DISTRIBUTION_OF(id, ...) DISTRIBUTION_##id,
enum distribution { SCHEMA_HISTOGRAMS(DISTRIBUTION_OF) DISTRIBUTIONS };

struct distribution_info {
    const char *name, *description;
    const char *event; /* that records it */
    enum unit unit;
};

extern const struct distribution_info distributions[DISTRIBUTIONS];

struct bucket {
    int64_t low, count;
};

/* All zero is an empty one. */
struct histogram {
    int64_t count, sum, max;
    struct bucket *buckets; /* owned; ascending, none empty */
    size_t bucket_count;
};

void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);
void histogram_add(struct histogram *histogram, int64_t value);
void histogram_deinit(struct histogram *histogram);

/* The largest value of the bucket that starts at `low`. */
int64_t histogram_bucket_high(int64_t low);

/* Within 6.25% of the true value. 0 for an empty histogram. */
int64_t histogram_percentile(const struct histogram *histogram, int percent);
int64_t histogram_mean(const struct histogram *histogram);
