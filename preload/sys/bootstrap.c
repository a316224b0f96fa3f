#include "preload/sys/bootstrap.h"

#include "preload/sys/filter.h"

enum { HEAD_BYTES = 16 }; /* holds the size */

_Alignas(HEAD_BYTES) char bootstrap_heap[BOOTSTRAP_BYTES];

void *bootstrap_allocate(size_t size) {
    static size_t used_bytes;
    if (size > BOOTSTRAP_BYTES)
        return NULL;
    size_t room = HEAD_BYTES + ROUND_UP(size, HEAD_BYTES);
    size_t end = ADD(used_bytes, room);
    if (end >= BOOTSTRAP_BYTES)
        return NULL;
    size_t *block = (size_t *)(bootstrap_heap + end - room + HEAD_BYTES);
    block[-1] = size;
    filter_change(block, 1);
    return block;
}
