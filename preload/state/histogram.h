/* Histograms in the ledger. Each is named by a ref, which is 0 until its first value. */
#pragma once

#include "preload/sys/ledger.h"

/* The histogram at full size, which it keeps. When the ledger is full, the result is one that nobody reads. */
struct ledger_histogram *histogram_full(uint32_t *ref);

/* For a full one with one writer. */
INLINE void histogram_add_to(struct ledger_histogram *histogram, uint64_t value, uint64_t weight) {
    histogram->buckets[ledger_bucket_of(value)] += weight;
    histogram->sum += value * weight;
    if (UNLIKELY(value > histogram->max))
        histogram->max = value;
}

/* For a thread's own, which takes one cell while it has few values. */
void histogram_add(uint32_t *ref, uint64_t value, uint64_t weight);

/* For one that several threads write. */
void histogram_add_shared(uint32_t *ref, uint64_t value, uint64_t weight);
