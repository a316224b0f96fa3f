#include "preload/sys/filter.h"

#include <stdbool.h>

uint8_t filter[FILTER_COUNTS];

void filter_change(const void *block, int change) {
    uint8_t *count = filter_count_of(block);
    uint8_t seen = PEEK(*count);
    while (seen != UINT8_MAX && !SWAP_IF(*count, seen, (uint8_t)(seen + change))) /* a full count stays full */
        continue;
}
