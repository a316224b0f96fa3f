#include "analyzer/symbols/ranges.h"

GArray *ranges_create(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value) {
    struct range range = {start, end, value, 0};
    g_array_append_val(ranges, range);
}

static int compare_starts(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(GArray *ranges) {
    g_array_sort(ranges, compare_starts);
    uint64_t reach = 0;
    for (unsigned i = 0; i < ranges->len; i++) {
        struct range *range = &g_array_index(ranges, struct range, i);
        range->reach = reach = MAX(reach, range->end);
    }
}

const struct range *ranges_before(const GArray *ranges, uint64_t address) {
    unsigned low = 0;
    for (unsigned high = ranges->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(ranges, struct range, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &g_array_index(ranges, struct range, low - 1) : NULL;
}

const struct range *ranges_find(const GArray *ranges, uint64_t address, const struct range *previous) {
    const struct range *first = (const struct range *)(const void *)ranges->data;
    if (previous == first)
        return NULL;
    const struct range *range = previous ? previous - 1 : ranges_before(ranges, address);
    for (; range && range->reach > address; range = range == first ? NULL : range - 1)
        if (range->end > address)
            return range;
    return NULL;
}
