#include "preload/sys/bootstrap.h"

#include <string.h>

enum { HEAD_BYTES = 16 }; /* holds the size */

_Alignas(HEAD_BYTES) char bootstrap_pool[BOOTSTRAP_BYTES];

void *bootstrap_allocate(size_t size, const void *old) {
    static size_t used_bytes;
    if (size > BOOTSTRAP_BYTES)
        return NULL;
    size_t room = HEAD_BYTES + ROUND_UP(size, HEAD_BYTES);
    size_t end = ADD(used_bytes, room);
    if (end >= BOOTSTRAP_BYTES)
        return NULL;
    size_t *block = (size_t *)(bootstrap_pool + end - room + HEAD_BYTES);
    block[-1] = size;
    if (old)
        memcpy(block, old, MIN(size, ((const size_t *)old)[-1]));
    return block;
}
