/* What is done around a call that may block. */
#pragma once

#include "preload/calls/caller_frame.h"
#include "preload/life/gate.h"
#include "preload/sys/real.h"
#include "preload/waits/waits.h"

#include <errno.h>

/* Lives in the wrapper's frame. The gate is open during the real call, so signal handlers are recorded too. */
struct wait {
    uint32_t image; /* 0 when there is nothing to do at its end */
    enum wait_outcome outcome;
    bool has_caller_frame;
    bool is_unrecorded; /* its signal handler has interrupted a wrapper, which is a loss only if the call sleeps */
    long switches;      /* before such a call */
    struct ledger_wait outer; /* the wait that this one interrupted, to go on afterwards */
    struct waiting outer_waiting;
};

/* For a caller that holds the gate. */
void wait_open(struct wait *wait, struct thread *thread, const struct caller *caller, struct ledger_wait what,
               struct waiting how);

/* What a call waits on. */
struct wait_target {
    const void *object; /* or NULL */
    int descriptor;     /* or -1 */
};

#define ON_NOTHING ((struct wait_target){NULL, -1})
#define ON_DESCRIPTOR(descriptor) ((struct wait_target){NULL, (int)(descriptor)})

void wait_begin(struct wait *wait, const struct caller *caller, enum wait_kind kind, struct wait_target target);
void wait_begin_as(struct wait *wait, const struct caller *caller, struct ledger_wait what);

/* Returns the time of the end, or 0. A second call does nothing. Keeps errno. */
uint64_t wait_end(struct wait *wait);

/* Declares `wait`, which ends with the scope: by return, by cancellation or by an exception. */
#define WAIT_DECLARE()                                                                                                 \
    __attribute__((cleanup(wait_end))) struct wait wait;                                                               \
    wait.image = 0, wait.has_caller_frame = false

/* Notes the caller's stack for whoever waits on `object`. */
void wait_signal(const struct caller *caller, const void *object, bool all);

/* The same for a waiter in another process. */
void wait_signal_channel(const struct caller *caller, uint32_t channel);

/* Whether a call that began with `local.is_cut_short` clear was ended by a signal of ours alone, and is to be made
 * again. */
INLINE bool wait_is_cut_short(enum wait_kind kind, long result) {
    if (LIKELY(!PEEK(local.is_cut_short)) || kind == WAIT_CONNECT ||
        (kind != WAIT_SLEEP && ((int)result != -1 || errno != EINTR)))
        return false;
    errno = local.errno_before_cut;
    return true;
}

INLINE long wait_call_again_if_cut(any_function *function, enum wait_kind kind, ANY_PARAMETERS) {
    long result;
    do {
        local.is_cut_short = false;
        result = function(ANY_ARGUMENTS);
    } while (wait_is_cut_short(kind, result));
    return result;
}

INLINE long wait_call(const struct caller *caller, const struct real *real, enum wait_kind kind,
                      struct wait_target target, ANY_PARAMETERS) {
    WAIT_DECLARE();
    wait_begin(&wait, caller, kind, target);
    long result = wait_call_again_if_cut((any_function *)real_function(real), kind, ANY_ARGUMENTS);
    if (kind == WAIT_POLL)
        wait.outcome = (int)result > 0 ? WAIT_DONE : (int)result ? WAIT_ABANDONED : WAIT_TIMED_OUT;
    return result;
}
