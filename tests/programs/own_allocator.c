/* A program with a malloc of its own and a pool, in the same file as their callers. APART says whether the compiler may
 * inline them. It loses one block of each. */
#include "cases.h"

#ifndef APART
#define APART __attribute__((noinline))
#endif

static _Alignas(16) char heap[8 << 20];
static size_t used;

APART void *malloc(size_t size) {
    used += (size + 31) / 16 * 16;
    size_t *head = (size_t *)(heap + used - (size + 31) / 16 * 16);
    *head = size;
    return head + 2;
}

APART void free(void *block) {
    if (block)
        memset(block, 0, ((size_t *)block)[-2]);
}

APART void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

APART void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    if (old)
        memcpy(block, old, ((size_t *)old)[-2] < size ? ((size_t *)old)[-2] : size);
    free(old);
    return block;
}

struct pool {
    char *next;
    long returned;
};

void *pool_get(struct pool *pool, size_t size);
void *pool_get_many(struct pool *pool, double share, long a, long b, size_t count, size_t size, long on_stack);
void pool_put(struct pool *pool, void *block);

APART void *pool_get(struct pool *pool, size_t size) {
    pool->next += size;
    return pool->next - size;
}

APART void *pool_get_many(struct pool *pool, double share, long a, long b, size_t count, size_t size, long on_stack) {
    CHECK(share == 0.5 && a == 1 && b == 2 && on_stack == 3);
    return pool_get(pool, count * size);
}

APART void pool_put(struct pool *pool, void *block) {
    pool->returned += block != NULL;
}

/* gcc keeps these in registers that it knows the callees to leave alone. */
FRAME void use_pool(struct pool *pool) {
    double sum = 0;
    size_t total = 0;
    for (size_t i = 0; i < opaque(1000); i++) {
        pool_put(pool, pool_get(pool, opaque(7)));
        sum += (double)i;
        total += i * i;
    }
    CHECK(sum == 499500 && total == 332833500);
    pool_get_many(pool, (double)opaque(1) / 2, (long)opaque(1), (long)opaque(2), opaque(3), opaque(11),
                  (long)opaque(3));
}

FRAME void use_heap(void) {
    keep(malloc(opaque(4000)));
    for (int i = 0; i < 1000; i++)
        free(keep(realloc(keep(calloc(opaque(10), opaque(10))), opaque(200))));
}

int main(void) {
    static struct pool pool;
    pool.next = keep(malloc(1 << 20));
    use_heap();
    use_pool(&pool);
    return pool.returned != 1000;
}
