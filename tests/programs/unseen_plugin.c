/* Calls whichever allocator the loader binds it to, and does some work before libprof has started. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

void *plugin_early_malloc;

__attribute__((constructor)) static void look_up(void) {
    setenv("SET_BY_PLUGIN", "1", 1);
    plugin_early_malloc = dlsym(RTLD_NEXT, "malloc");
}

void *plugin_take(size_t size) {
    return malloc(size);
}

void plugin_give(void *block) {
    free(block);
}

void *plugin_map(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
