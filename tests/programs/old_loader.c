/* Preloaded after libprof, it leaves that without _dl_find_object, as a glibc before 2.35 does. */
#include <dlfcn.h>
#include <string.h>

int find_object(void *address, void *found) __asm__("_dl_find_object");

static int (*real)(void *, void *);

__attribute__((constructor)) static void find_real(void) {
    real = dlsym(RTLD_NEXT, "_dl_find_object");
}

/* libprof asks first about the first byte of its own file, which no unwinder does. */
int find_object(void *address, void *found) {
    return !real || !memcmp(address, "\177ELF", 4) ? -1 : real(address, found);
}
