/* A bump allocator behind a pthread mutex. Its calloc and realloc call malloc, as simple allocators do. */
#include "cases.h"

#include <malloc.h>

static _Alignas(4096) char arena[64 << 20];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *memalign(size_t alignment, size_t size) {
    pthread_mutex_lock(&lock);
    size_t offset = (used + sizeof(size_t) + alignment - 1) / alignment * alignment;
    CHECK(size < sizeof arena - offset);
    used = offset + size;
    pthread_mutex_unlock(&lock);
    memcpy(arena + offset - sizeof size, &size, sizeof size);
    return arena + offset;
}

size_t malloc_usable_size(void *block) {
    return block ? ((size_t *)block)[-1] : 0;
}

void *malloc(size_t size) {
    return memalign(16, size);
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void *realloc(void *block, size_t size) {
    size_t old = malloc_usable_size(block);
    void *moved = malloc(size);
    return block ? memcpy(moved, block, old < size ? old : size) : moved;
}

void free(void *block) {
    CHECK(!block || ((char *)block >= arena && (char *)block < arena + sizeof arena));
}
