/* Built by the tests with the flags that lose names: no unwind tables, or a linker that folds the twins into one. */
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) void make_small(size_t size) {
    kept = malloc(size);
}

__attribute__((noinline)) void make_large(size_t size) {
    kept = malloc(size);
}

__attribute__((noinline)) void outer(size_t scale) {
    make_small(scale * 10);
    make_large(scale * 1000000);
}

int main(int argc, char **argv) {
    (void)argv;
    outer((size_t)argc);
    return 0;
}
