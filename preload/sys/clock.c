#include "preload/sys/clock.h"

int (*clock_function)(clockid_t, struct timespec *) = clock_gettime;
bool clock_counter_is_off;

static int ask_kernel(clockid_t clock, struct timespec *time) {
    return (int)SYS(clock_gettime, clock, time);
}

void clock_give_up_counter(void) {
    STORE(clock_counter_is_off, true);
    STORE(clock_function, ask_kernel);
}
