/* What a stop does to each system call, and what is left of one that it has cut short.
 *
 * A stop acts on a call as a signal would. The kernel goes back to most calls by itself. But a transfer returns the
 * count that it has reached, and a call with a relative timeout fails with EINTR. */
#pragma once

#include "analyzer/attach/target.h"
#include "common/stubs.h"

/* The kernel's results for a call that it will make again. */
enum restart {
    RESTART_WITH_TIME_LEFT = -516,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_ALWAYS = -513,
    RESTART_BY_HANDLER_S_FLAG = -512,
};

/* The one that the kernel had chosen for a call that is about to be made again. */
enum restart calls_restart_of(const struct remote_call *call);

/* Whether the result is that of a call which a stop has ended before it had done anything. */
bool calls_is_interrupted(const struct remote_call *call, long result);

/* Whether a stop would lose something that cannot be made up for, so that the call must be left to end. */
bool calls_are_fragile(const struct target *target, int tid, const struct remote_call *call);

/* Whether it may have a timeout that a stop would lose. */
bool calls_may_be_timed(long number);

/* The addresses in `frame` are those that it has once it lies at `address`. */
struct rest {
    struct stubs_frame frame;
    uint64_t address;
    uint64_t timeout_ns; /* all that the call had; 0 if it has none */
    int milliseconds_at; /* the argument that takes the time left; 0 if `frame.timeout` does */
};

/* Given `address` and `frame.done`, fills in the frame's poll and calls. False if the stub has nothing to do. */
bool calls_plan_rest(const struct target *target, int tid, const struct remote_call *call, struct rest *rest);
