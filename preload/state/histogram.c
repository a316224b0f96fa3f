#include "preload/state/histogram.h"

#include "preload/sys/slow_path.h"

enum { MAX_FEW_COUNT = (1 << LEDGER_FEW_COUNT_BITS) - 1 };

_Static_assert(offsetof(struct ledger_histogram, few[LEDGER_FEW_BUCKETS]) <= LEDGER_CELL_BYTES, "it is one cell");

static struct ledger_histogram *find_full(const uint32_t *ref) {
    uint32_t known = LOAD(*ref);
    return known && !ledger_histogram_is_small(ledger_at(known)) ? ledger_at(known) : NULL;
}

static OUT_OF_LINE struct ledger_histogram *make_full(uint32_t *ref) {
    static struct ledger_histogram unread;
    SLOW_PATH_SCOPE();
    uint32_t grown = find_full(ref) ? 0 : LEDGER_ADD(RECORD_HISTOGRAM, struct ledger_histogram);
    if (!grown)
        return find_full(ref) ?: &unread;
    struct ledger_histogram *histogram = ledger_at(grown);
    if (*ref) {
        const struct ledger_histogram *small = ledger_at(*ref);
        histogram->sum = small->sum;
        histogram->max = small->max;
        ledger_histogram_expand(small, histogram->buckets);
    }
    STORE(*ref, grown);
    return histogram;
}

struct ledger_histogram *histogram_full(uint32_t *ref) {
    return find_full(ref) ?: make_full(ref);
}

static bool add_to_small(uint32_t *ref, uint64_t value, uint64_t weight) {
    if (!*ref)
        STORE(*ref, ledger_add((struct ledger_record){.kind = RECORD_HISTOGRAM}, LEDGER_CELL_BYTES));
    if (!*ref)
        return false;
    struct ledger_histogram *histogram = ledger_at(*ref);
    unsigned bucket = ledger_bucket_of(value);
    for (uint16_t *entry = histogram->few; entry < histogram->few + LEDGER_FEW_BUCKETS; entry++) {
        uint64_t count = (*entry & MAX_FEW_COUNT) + weight;
        if (count > MAX_FEW_COUNT || (*entry && *entry >> LEDGER_FEW_COUNT_BITS != bucket))
            continue;
        *entry = (uint16_t)(bucket << LEDGER_FEW_COUNT_BITS | count);
        histogram->sum += value * weight;
        histogram->max = MAX(histogram->max, value);
        return true;
    }
    return false;
}

void histogram_add(uint32_t *ref, uint64_t value, uint64_t weight) {
    if (find_full(ref) || !add_to_small(ref, value, weight))
        histogram_add_to(histogram_full(ref), value, weight);
}

void histogram_add_shared(uint32_t *ref, uint64_t value, uint64_t weight) {
    struct ledger_histogram *histogram = histogram_full(ref);
    ADD(histogram->buckets[ledger_bucket_of(value)], weight);
    ADD(histogram->sum, value * weight);
    RAISE_TO(histogram->max, value);
}
