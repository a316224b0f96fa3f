/* Clocks. A hook or a signal handler may read them. */
#pragma once

#include "common/sys.h"
#include "preload/sys/compiler.h"

#include <time.h>

extern HIDDEN int (*clock_function)(clockid_t, struct timespec *);

/* Finds glibc's own clock_gettime: the host, or another preloaded library, may fake the time. */
void clock_init(void);

INLINE uint64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_function(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

INLINE uint64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}
