/* Makes waits of a known least length, however busy the machine is: whoever ends a wait first sees the waiter asleep.
 * These go to the kernel directly, so they add no waits of their own to the profile. */
#pragma once

#include "cases.h"

#include <fcntl.h>

static inline int own_tid(void) {
    return (int)syscall(SYS_gettid);
}

static inline void nap_ms(int64_t ms) {
    struct timespec until = deadline(CLOCK_MONOTONIC, ms);
    while (syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
        CHECK(errno == EINTR);
}

/* Returns the text of one of a thread's files under /proc. The thread may be another process's. */
static inline char *task_file(int tid, const char *name, char *text, size_t size) {
    snprintf(text, size, "/proc/%d/task/%d/%s", tid, tid, name);
    long fd = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY);
    long length = syscall(SYS_read, fd, text, size - 1);
    CHECK(length > 0 && syscall(SYS_close, fd) == 0);
    text[length] = '\0';
    return text;
}

/* Stores the caller's id just before it waits. */
static inline void announce(int *tid) {
    __atomic_store_n(tid, own_tid(), __ATOMIC_SEQ_CST);
}

/* libprof waits for its own helper, and for its lock, with every signal blocked, even glibc's. */
static inline int is_asleep(int tid) {
    char text[4096];
    const char *state = strstr(task_file(tid, "status", text, sizeof text), "\nState:\t");
    return state[8] == 'S' && !strstr(state, "\nSigBlk:\tfffffffffffbfeff");
}

/* Returns once the thread has announced itself and then fallen asleep, and takes the announcement back. */
static inline void await_sleep(int *tid) {
    while (!__atomic_load_n(tid, __ATOMIC_SEQ_CST))
        nap_ms(1);
    while (!is_asleep(*tid))
        nap_ms(1);
    __atomic_store_n(tid, 0, __ATOMIC_SEQ_CST);
}

static inline void print_peak_kib(void) {
    char text[4096];
    printf("%ld\n", strtol(strstr(task_file(own_tid(), "status", text, sizeof text), "VmHWM:") + 6, NULL, 10));
}
