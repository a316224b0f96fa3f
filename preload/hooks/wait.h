/* What every wrapper of a call that may block does around the real call. */
#pragma once

#include "preload/life/gate.h"
#include "preload/record/waits.h"
#include "preload/sys/real.h"

/* Lives in the wrapper's frame. The gate is open during the real call, so signal handlers are recorded too. */
struct wait {
    uint32_t image; /* 0 when the wait is not being recorded */
    enum wait_outcome outcome;
    struct ledger_wait outer; /* the wait that this one interrupted, to go on afterwards */
    struct waiting outer_waiting;
};

/* For a caller that holds the gate. */
void wait_open(struct wait *wait, struct thread *thread, const struct caller *caller, struct ledger_wait what,
               struct waiting how);

void wait_begin(struct wait *wait, const struct caller *caller, enum wait_kind kind, const void *object, int owner_tid);
void wait_begin_on_fd(struct wait *wait, const struct caller *caller, enum wait_kind kind, int fd);

/* Returns the time of the end, or 0. A second call does nothing. Keeps errno. */
uint64_t wait_end(struct wait *wait);

/* Declares `wait`, which ends with the scope: by return, by cancellation or by an exception. */
#define WAIT_DECLARE()                                                                                                 \
    __attribute__((cleanup(wait_end))) struct wait wait;                                                               \
    wait.image = 0

#define WAIT_SCOPE(label, kind, object)                                                                                \
    WAIT_DECLARE();                                                                                                    \
    wait_begin(&wait, CALLER(label), kind, object, 0)

/* Notes the caller's stack for whoever waits on `object`. */
void wait_signal(const struct caller *caller, const void *object, bool all);

/* Both ABIs pass the first six integers and pointers in registers, variadic or not, so one shape forwards them all. */
#define ANY_PARAMETERS long a, long b, long c, long d, long e, long f
#define ANY_ARGUMENTS a, b, c, d, e, f
typedef long any_function(ANY_PARAMETERS);

/* Begins the definition of the wrapper of `name`, whatever its prototype. */
#define ANY_WRAPPER(name)                                                                                              \
    REAL_DECLARE(name);                                                                                                \
    EXPORT long wrap_##name(ANY_PARAMETERS) __asm__(#name);                                                            \
    long wrap_##name(ANY_PARAMETERS)

#define ANY_REAL(name) ((any_function *)real_function(&real_##name))

INLINE long wait_call(const struct caller *caller, const struct real *real, enum wait_kind kind, ANY_PARAMETERS) {
    WAIT_DECLARE();
    wait_begin(&wait, caller, kind, NULL, 0);
    return ((any_function *)real_function(real))(ANY_ARGUMENTS);
}

/* A wrapper that records `name` under `label`, the name in the program's source, when `condition` holds. */
#define WAITS_IF(name, label, kind, condition)                                                                         \
    ANY_WRAPPER(name) {                                                                                                \
        return (condition) ? wait_call(CALLER(#label), &real_##name, kind, ANY_ARGUMENTS)                              \
                           : ANY_REAL(name)(ANY_ARGUMENTS);                                                            \
    }
#define WAITS_AS(name, label, kind) WAITS_IF(name, label, kind, true)
#define WAITS(name, kind) WAITS_IF(name, name, kind, true)
