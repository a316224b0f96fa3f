/* Built several times over, with a different ALLOCATE or copied under other names. It has thread-local storage. */
#include "cases.h"

#ifndef ALLOCATE
#define ALLOCATE in_plugin
#endif

static _Thread_local char scratch[256];

FRAME void *ALLOCATE(size_t size) {
    keep(scratch);
    return malloc(size);
}

void *plugin_run(size_t size) {
    return ALLOCATE(size);
}
