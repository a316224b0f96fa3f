#include "preload/sys/marks.h"

#include <stdbool.h>

uint8_t marks[MARKS];

void marks_change(const void *block, int change) {
    uint8_t *count = marks_of(block);
    uint8_t seen = PEEK(*count);
    while (seen != UINT8_MAX && !SWAP_IF(*count, seen, (uint8_t)(seen + change))) /* a full count stays full */
        continue;
}
