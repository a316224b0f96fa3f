/* Every way for a process to end, each just after an allocation. */
#include "sleepers.h"

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>

FRAME void last_allocation(void) {
    keep(malloc(4242));
}

FRAME size_t overflow(size_t depth) {
    char space[1024];
    keep(space);
    return opaque(depth) == SIZE_MAX ? 0 : overflow(depth + 1) + 1;
}

static void write_to_closed_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "x", 1) == 1);
}

static void *exit_from_thread(void *unused) {
    (void)unused;
    exit(3);
}

static void free_twice(void) {
    void *block = malloc(10), *again = keep(block);
    free(block);
    free(again);
}

#define ENDING(name, statement)                                                                                        \
    FRAME void name(void) {                                                                                            \
        last_allocation();                                                                                             \
        statement;                                                                                                     \
    }

ENDING(by_return, return )
ENDING(by_exit, exit(3))
ENDING(by_bare_exit, _exit(3))
ENDING(by_iso_exit, _Exit(3))
ENDING(by_quick_exit, quick_exit(3))
ENDING(by_exit_inside_libc, (close(2), errx(3, "unheard")))
ENDING(by_exit_in_thread, join(start(exit_from_thread, NULL)))
ENDING(by_exit_group, syscall(SYS_exit_group, 3))
ENDING(by_exec, execle("/bin/true", "true", NULL, (char *[]){NULL}))
ENDING(by_abort, abort())
ENDING(by_bad_pointer, *(int *)keep(NULL) = 1)
ENDING(by_double_free, free_twice())
ENDING(by_stack_overflow, overflow(0))
ENDING(by_closed_pipe, write_to_closed_pipe())
ENDING(by_signal, (kill(getpid(), (int)number_argument(0)), pause()))

FRAME void in_exit_handler(void) {
    atexit(last_allocation);
}

FRAME void in_quick_exit_handler(void) {
    at_quick_exit(last_allocation);
    quick_exit(3);
}

FRAME void *churn(void *unused) {
    for (;;)
        free(keep(malloc(64)));
    return unused;
}

/* The signal arrives while every thread is likely to be inside a wrapper. */
FRAME void by_alarm_while_busy(void) {
    last_allocation();
    start(churn, NULL);
    start(churn, NULL);
    ualarm(20000, 0);
    churn(NULL);
}

FRAME void *start_threads(void *unused) {
    for (;;)
        free(join(start((void *(*)(void *))strdup, "a new thread's first allocation")));
    return unused;
}

FRAME void by_kill_while_busy(void) {
    last_allocation();
    start(churn, NULL);
    start(start_threads, NULL);
    usleep((useconds_t)(clock_ns(CLOCK_MONOTONIC) % 5000));
    raise(SIGKILL);
}

static pthread_barrier_t together;

static void *end_together(void *by_signal) {
    pthread_barrier_wait(&together);
    if (by_signal)
        raise(SIGTERM);
    _exit(3);
}

static void race_to_end(void *by_signal) {
    pthread_barrier_init(&together, NULL, 3);
    start(end_together, by_signal);
    start(end_together, NULL);
    pthread_barrier_wait(&together);
    exit(3);
}

ENDING(by_exits_at_once, race_to_end(NULL))
ENDING(by_exit_and_signal_at_once, race_to_end("yes"))

static int watcher;

FRAME void *await_profile(void *folder) {
    struct pollfd changes = {inotify_init(), POLLIN, 0};
    CHECK(inotify_add_watch(changes.fd, folder, IN_MODIFY) >= 0);
    announce(&watcher);
    poll(&changes, 1, -1);
    return NULL;
}

/* The wait ends with the first write to the profile's file. Many stacks keep the writer busy meanwhile. */
FRAME size_t branch(unsigned depth) {
    return depth ? branch(depth - 1) + opaque(branch(depth - 1)) : (size_t)!keep(malloc(1));
}

FRAME void waking_a_thread(void) {
    branch(14);
    start(await_profile, arguments[2]);
    await_sleep(&watcher);
    nap_ms(100);
}

MAIN(CASE(waking_a_thread), CASE(by_return), CASE(by_exit), CASE(by_bare_exit), CASE(by_iso_exit), CASE(by_quick_exit),
     CASE(by_exit_inside_libc), CASE(by_exit_in_thread), CASE(by_exit_group), CASE(by_exec), CASE(by_abort),
     CASE(by_bad_pointer), CASE(by_stack_overflow), CASE(by_closed_pipe), CASE(by_signal), CASE(in_exit_handler),
     CASE(in_quick_exit_handler), CASE(by_alarm_while_busy), CASE(by_double_free), CASE(by_kill_while_busy),
     CASE(by_exits_at_once), CASE(by_exit_and_signal_at_once))
