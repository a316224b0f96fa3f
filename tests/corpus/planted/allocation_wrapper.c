// All memory comes through one small wrapper, with a name of the program's own. One of its callers keeps nearly all
// of the heap; the others call it more often.
// kind: peak|growth
// function: cache_thumbnail
#include "../corpus.h"
#include <string.h>

enum { THUMBNAILS = 400 };
static void *thumbnails[THUMBNAILS];

NOINLINE static void *grab(size_t size) {
    void *block = malloc(size);
    check(block != NULL);
    memset(block, 1, size);
    return block;
}

NOINLINE static void parse_header(void **slot) {
    *slot = grab(96);
}

NOINLINE static void copy_path(void **slot) {
    *slot = grab(256);
}

NOINLINE static void read_tags(void **slot) {
    *slot = grab(1024);
}

NOINLINE static void open_scanline(void **slot) {
    *slot = grab(16384);
}

NOINLINE static void format_caption(void **slot) {
    *slot = grab(200);
}

NOINLINE static void cache_thumbnail(int index) {
    thumbnails[index] = grab(96 * 1024);
}

NOINLINE static void import_photo(void) {
    void *parts[5];
    parse_header(&parts[0]);
    copy_path(&parts[1]);
    read_tags(&parts[2]);
    open_scanline(&parts[3]);
    format_caption(&parts[4]);
    COMPUTE_MS(0.5);
    for (int i = 0; i < 5; i++)
        free(parts[i]);
}

int main(void) {
    start_timer(100);
    for (int cached = 0; running();) {
        import_photo();
        if (cached < THUMBNAILS && cached * 3 < elapsed_ms())
            cache_thumbnail(cached++);
    }
    for (int i = 0; i < THUMBNAILS; i++)
        free(thumbnails[i]);
}
