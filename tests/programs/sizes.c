/* Blocks of known sizes and lifetimes, and a buffer that grows. */
#include "cases.h"

FRAME void two_sizes(int count) {
    for (int i = 0; i < count; i++)
        free(keep(malloc(i % 4 ? 100 : 5000)));
}

FRAME void one_size(void) {
    for (int i = 0; i < 100000; i++)
        free(keep(malloc(72)));
}

FRAME void few_blocks(void) {
    two_sizes(200);
}

FRAME void many_blocks(void) {
    two_sizes(2000000);
}

FRAME void long_lived(void) {
    void *blocks[100];
    for (int i = 0; i < 100; i++)
        blocks[i] = keep(malloc(300));
    usleep(200000);
    for (int i = 0; i < 100; i++)
        free(blocks[i]);
}

FRAME void sizes(void) {
    one_size();
    few_blocks();
    many_blocks();
    long_lived();
}

FRAME char *append(char *text, size_t size) {
    return keep(realloc(text, size));
}

/* Each block after the buffer makes it move. Prints the bytes copied. With an argument of 1 the size is doubled. */
FRAME void appending(void) {
    char *text = append(NULL, 4096);
    size_t copied = 0;
    for (size_t size = 4096, next; size < 100000; size = next) {
        next = number_argument(0) ? 2 * size : size + 64;
        uintptr_t old = (uintptr_t)text;
        keep(malloc(next));
        text = append(text, next);
        copied += (uintptr_t)text == old ? 0 : size;
    }
    printf("%zu\n", copied);
}

MAIN(CASE(sizes), CASE(appending))
