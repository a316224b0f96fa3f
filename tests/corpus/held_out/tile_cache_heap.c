/* Everything is allocated through two layers of wrappers, and one caller's unbounded cache makes the peak.
 * kind: peak|growth
 * function: cache_tile
 */
#include "../corpus.h"

#include <string.h>

struct blob {
    struct blob *next;
    char bytes[];
};

static size_t requested;
static struct blob *tiles, *labels, *visits;

static NOINLINE void *map_reserve(size_t size) {
    void *memory = malloc(size);
    check(memory != NULL);
    requested += size;
    return memory;
}

static NOINLINE struct blob *blob_prepend(struct blob *next, size_t size) {
    struct blob *blob = map_reserve(sizeof *blob + size);
    memset(blob->bytes, 1, size);
    blob->next = next;
    return blob;
}

static NOINLINE void cache_tile(long zoom) {
    tiles = blob_prepend(tiles, 131072 + (size_t)zoom * 4096);
}

static NOINLINE void intern_label(void) {
    labels = blob_prepend(labels, 48);
}

static NOINLINE void record_visit(void) {
    visits = blob_prepend(visits, 600);
}

static void free_all(struct blob *blob) {
    while (blob) {
        struct blob *next = blob->next;
        free(blob);
        blob = next;
    }
}

int main(void) {
    for (long view = 0; running(); view++) {
        cache_tile(view % 12);
        for (int i = 0; i < 20; i++)
            intern_label();
        record_visit();
        COMPUTE_MS(2);
    }
    free_all(tiles);
    free_all(labels);
    free_all(visits);
    printf("%zu bytes\n", requested);
    return 0;
}
