/* The way into the library for a wrapper.
 *
 * One comparison covers every reason for the slow path: a new thread, a forked child, unloaded code, an event that is
 * off, a pause, and a signal handler that has interrupted a wrapper. All of those fall into gate_enter_slowly. */
#pragma once

#include "preload/state/thread.h"

INLINE bool gate_is_open(enum gate gate) {
    return LIKELY(local.gate == PEEK(process.gates[gate]));
}

/* For a caller that has seen the gate open. */
INLINE struct thread *gate_pass(void) {
    local.gate = THREAD_BUSY;
    BARRIER();
    return local.thread;
}

struct thread *gate_enter_slowly(enum gate gate);

/* The calling thread's state, until gate_leave; NULL if the call is only to be forwarded. Keeps errno. */
INLINE struct thread *gate_enter(enum gate gate) {
    return gate_is_open(gate) ? gate_pass() : gate_enter_slowly(gate);
}

INLINE void gate_leave(void) {
    BARRIER();
    local.gate = local.epoch;
}

INLINE void gate_leave_scope(struct thread *const *thread) {
    if (*thread)
        gate_leave();
}

/* Declares `thread`, which may be NULL, and leaves at the end of the scope. */
#define GATE_SCOPE(gate)                                                                                               \
    __attribute__((cleanup(gate_leave_scope), unused)) struct thread *const thread = gate_enter(gate)

/* The thread is about to jump to this frame. It leaves whatever wrapper it is in, unless the frame is one of a signal
 * handler or a callback that runs inside that wrapper. */
void gate_note_jump(const struct caller *caller, uintptr_t target_sp);
