#include "preload/sys/clock.h"

#include <dlfcn.h>

int (*clock_function)(clockid_t, struct timespec *) = clock_gettime;

void clock_init(void) {
    clock_function = dlvsym(RTLD_NEXT, "clock_gettime", "GLIBC_2.17") ?: (void *)clock_gettime;
}
