/* Clocks. A hook or a signal handler may read them. */
#pragma once

#include "common/sys.h"
#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <time.h>

extern HIDDEN int (*clock_function)(clockid_t, struct timespec *);
extern HIDDEN bool clock_counter_is_off;

/* Call it before the host forbids reading the processor's tick counter, which the vDSO's clocks use too. */
void clock_give_up_counter(void);

INLINE uint64_t clock_read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_function(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

INLINE uint64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* The kernel's name for the CPU clock of any thread of this process. */
INLINE clockid_t clock_of_thread(int tid) {
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

INLINE struct timespec clock_timespec(uint64_t time_ns) {
    return (struct timespec){(time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS)};
}
