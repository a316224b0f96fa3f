/* Fills one heap or arena and frees it whole, while it loses blocks in another. Built with -DMIMALLOC or -DJEMALLOC. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MIMALLOC
#include <mimalloc.h>
typedef mi_heap_t *heap_id;

static heap_id create(void) {
    return mi_heap_new();
}

static void *take(heap_id heap, size_t size) {
    return size % 3 ? mi_heap_malloc(heap, size) : mi_heap_malloc_aligned(heap, size, 256);
}

static void *volatile kept[8];

static void rare(heap_id heap) {
    char path[4096];
    kept[0] = mi_heap_alloc_new(heap, 100);
    kept[1] = mi_heap_alloc_new_n(heap, 3, 200);
    kept[2] = mi_malloc(10);
    (void)!mi_reallocarr((void *)&kept[2], 4, 1000);
    kept[3] = mi_aligned_recalloc(mi_zalloc(10), 5, 10, 16);
    kept[4] = mi_mbsdup((const unsigned char *)"ab");
    kept[5] = mi_realpath("/", NULL);
    kept[6] = mi_realpath("/", path);
}

static int finish(heap_id heap, const char *how) {
    if (!strcmp(how, "rare"))
        rare(heap);
    else
        mi_heap_destroy(heap);
    return 0;
}
#else
#include <jemalloc/jemalloc.h>
typedef unsigned heap_id;

static heap_id create(void) {
    unsigned arena = 0;
    mallctl("arenas.create", &arena, &(size_t){sizeof(arena)}, NULL, 0);
    return arena;
}

static void *take(heap_id arena, size_t size) {
    return mallocx(size, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE);
}

static int finish(heap_id arena, const char *how) {
    char name[64];
    size_t mib[3];
    if (!strcmp(how, "refused")) /* the first arena is jemalloc's own */
        return !take(0, 1) || !mallctl("arena.0.reset", NULL, NULL, NULL, 0);
    snprintf(name, sizeof(name), "arena.%u.%s", arena, strcmp(how, "by_mib") ? how : "reset");
    if (strcmp(how, "by_mib") != 0)
        return mallctl(name, NULL, NULL, NULL, 0);
    return mallctlnametomib(name, mib, &(size_t){3}) || mallctlbymib(mib, 3, NULL, NULL, NULL, 0);
}
#endif

static void fill(heap_id heap) {
    for (size_t i = 0; i < 3000; i++)
        take(heap, i % 1000 ? 1 + i % 1000 * (i % 7) : 1 << 20);
}

/* The allocator's own records may point to the first block of a page, and a new block may still link to the next. */
static void lose(heap_id heap) {
    static void *volatile first;
    first = memset(take(heap, 200), 0, 200);
    for (int i = 0; first && i < 7; i++)
        memset(take(heap, 200), 0, 200);
}

static void scrub_stack(void) {
    volatile char junk[1 << 16];
    memset((char *)junk, 0, sizeof(junk));
}

int main(int count, char **arguments) {
    static void *volatile others[2]; /* glibc's, if the allocator has a prefix */
    others[0] = malloc(100);
    others[1] = malloc(1 << 20);
    heap_id doomed = create();
    lose(create());
    fill(doomed);
    scrub_stack();
    return count != 2 || !others[0] || finish(doomed, arguments[1]);
}
