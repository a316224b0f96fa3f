/* Making, naming, joining and cancelling threads. */
#include "preload/hooks/thread.h"

#include "preload/heap/peak.h"
#include "preload/hooks/wrapper.h"
#include "preload/leaks/roots.h"
#include "preload/life/sample_signal.h"
#include "preload/life/threads.h"
#include "preload/locks/orders.h"
#include "preload/state/host.h"
#include "preload/sys/clock.h"
#include "preload/sys/private_fds.h"

#include <sys/prctl.h>
#include <threads.h>

REAL_DECLARE(pthread_create);
REAL_DECLARE(thrd_create);
REAL_DECLARE(pthread_setname_np);
REAL_DECLARE(pthread_cancel);

enum { MAX_LAUNCHES = 4096, STACK_MARGIN_BYTES = 8 << 10 };

/* From the call that makes a thread until that thread runs. */
struct launch {
    void *routine; /* NULL while it is free */
    void *argument;
    size_t stack_bytes;
    uint64_t created_ns;
};

static WIPED_LARGE struct launch launches[MAX_LAUNCHES];

/* Until its thread runs, a launch may hold the only pointer to the argument. */
__attribute__((constructor)) static void show_launches(void) {
    roots_include(launches, sizeof(launches));
}

bool thread_is_being_launched(void) {
    const struct launch *launch = launches;
    while (launch < launches + MAX_LAUNCHES && !launch->routine)
        launch++;
    return launch < launches + MAX_LAUNCHES;
}

static void give_back(struct launch *launch) {
    launch->argument = NULL;
    STORE(launch->routine, NULL);
}

static size_t stack_bytes_of(const pthread_attr_t *attributes) {
    pthread_attr_t defaults;
    size_t stack_bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ?: &defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    return stack_bytes;
}

/* NULL if the thread is to start unseen; it is then adopted at its first wrapped call. */
static struct launch *prepare(void *routine, void *argument, const pthread_attr_t *attributes) {
    orders_note_sharing();
    GATE_SCOPE(GATE_ALWAYS);
    for (struct launch *launch = launches; thread && routine && launch < launches + MAX_LAUNCHES; launch++) {
        void *none = NULL;
        if (PEEK(launch->routine) || !SWAP_IF(launch->routine, none, routine))
            continue;
        launch->argument = argument;
        launch->stack_bytes = stack_bytes_of(attributes);
        launch->created_ns = clock_now_ns();
        return launch;
    }
    return NULL;
}

/* The creator often only waits from here on, in a call that may not be wrapped. */
static int follow_up(struct launch *launch, int error) {
    if (error)
        give_back(launch);
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        peak_rest(thread);
    return error;
}

static OUT_OF_LINE struct launch arrive(struct launch *shared) {
    struct launch launch = *shared;
    give_back(shared);
    /* glibc keeps a thread's descriptor at the top of its stack's mapping. */
    uintptr_t top = (uintptr_t)pthread_self();
    struct range stack = {top - launch.stack_bytes + STACK_MARGIN_BYTES, top};
    if (launch.stack_bytes > STACK_MARGIN_BYTES && range_contains(&stack, (uintptr_t)&launch))
        local.stack = stack;
    threads_adopt(launch.created_ns, launch.routine);
    return launch;
}

static void *start_posix(void *shared) {
    struct launch launch = arrive(shared);
    return ((void *(*)(void *))launch.routine)(launch.argument);
}

static int start_c11(void *shared) {
    struct launch launch = arrive(shared);
    return ((thrd_start_t)launch.routine)(launch.argument);
}

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    CALLER_FRAME_SCOPE(CALLER(NULL));
    struct launch *launch = prepare(routine, argument, attributes);
    if (!launch)
        return REAL(pthread_create)(handle, attributes, routine, argument);
    return follow_up(launch, REAL(pthread_create)(handle, attributes, start_posix, launch));
}

EXPORT int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument) {
    struct launch *launch = prepare(routine, argument, NULL);
    if (!launch)
        return REAL(thrd_create)(handle, routine, argument);
    return follow_up(launch, REAL(thrd_create)(handle, start_c11, launch));
}

EXPORT int pthread_setname_np(pthread_t handle, const char *name) {
    int error = REAL(pthread_setname_np)(handle, name);
    if (!error && process.recording)
        threads_rename(handle, name);
    return error;
}

ANY_WRAPPER(prctl) {
    if ((int)a == PR_SET_TSC)
        clock_give_up_counter();
    if ((int)a == PR_SET_SECCOMP)
        private_fds_note_filter();
    long result = ANY_REAL(prctl)(ANY_ARGUMENTS);
    if ((int)a == PR_SET_NAME && (int)result == 0 && process.recording)
        threads_rename(pthread_self(), (const char *)b);
    return result;
}

static void reinstall_handler(const bool *is_recording) {
    if (*is_recording)
        sample_signal_install();
}

/* glibc installs its handler for that signal at the first cancellation. */
EXPORT int pthread_cancel(pthread_t handle) {
    __attribute__((cleanup(reinstall_handler), unused)) const bool is_recording = process.recording;
    return REAL(pthread_cancel)(handle);
}

/* The id of a thread's CPU clock holds its tid. */
static struct ledger_wait joining(pthread_t handle) {
    clockid_t clock;
    bool is_running = handle && pthread_getcpuclockid(handle, &clock) == 0;
    return (struct ledger_wait){.kind = WAIT_JOIN, .address = handle, .owner_tid = is_running ? ~clock >> 3 : 0};
}

#define JOINS(name)                                                                                                    \
    ANY_WRAPPER(name) {                                                                                                \
        WAIT_DECLARE();                                                                                                \
        wait_begin_as(&wait, CALLER(#name), joining((pthread_t)a));                                                    \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

JOINS(pthread_join)
JOINS(pthread_timedjoin_np)
JOINS(pthread_clockjoin_np)
THREADS_SINCE(pthread_clockjoin_np, 31)
JOINS(thrd_join)
