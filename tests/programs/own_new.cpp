// Linked into a program, this replaces only the basic operators. The standard has the other forms call these.
#include "cases.h"

#include <new>

void *operator new(size_t size) {
    printf("new %zu\n", size);
    char *header = static_cast<char *>(malloc(size + 16));
    return header + 16;
}

void operator delete(void *block) noexcept {
    puts("delete");
    free(static_cast<char *>(block) - 16);
}
