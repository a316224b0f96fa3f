/* Allocates in code of its own and in generated code, with a line of SOURCE. With an argument it drops its privileges.
 * It ends with its stdin. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef SOURCE
#define SOURCE "source"
#endif

static void *volatile kept;

static void named_function(void);

static void generated_code(void) {
    const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3}; /* calls its second argument */
    void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *(*call)(size_t, void *(*)(size_t)) = memcpy(page, code, sizeof(code));
    kept = call(1 << 20, malloc);
}

int main(int argc, char **argv __attribute__((unused))) {
    if (argc > 1 && (setgroups(0, NULL) != 0 || setgid(65534) != 0 || setuid(65534) != 0))
        return 1;
    do {
        generated_code();
        named_function();
        puts("ready");
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}

static inline __attribute__((always_inline)) void inlined_function(void) {
#line 3 SOURCE
    kept = malloc(2 << 20);
}

static __attribute__((noinline)) void named_function(void) {
    inlined_function();
}
