/* Stops a thread so that it cannot tell: a system call that the stop ends is made again, or completed.
 * The caller blocks SIGCHLD. If it dies, the kernel lets its threads go. */
#pragma once

#include "analyzer/attach/stubs.h"

#include <signal.h>

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

struct tracee {
    int tid;
    struct user_regs_struct registers; /* with which it will go on */
    bool is_stopped;
};

/* Returns 0 or an error number. The thread is on its way to a stop, which tracee_await must wait for. */
int tracee_seize(struct tracee *tracee, int tid);

/* Lets a stopped thread run, and then sends it on its way to the next stop. */
void tracee_resume(struct tracee *tracee);
void tracee_interrupt(const struct tracee *tracee);

/* Returns 0; ESRCH if it has ended; or ETIMEDOUT, after which tracee_tend looks after it. */
int tracee_await(struct target *target, struct tracee *tracee);

/* The same for any stop of a thread that is running under ptrace, with its status as waitpid gives it. */
int tracee_await_any(struct target *target, int tid, int *status);

/* Lets those go that were given up on and have stopped since. */
void tracee_tend(struct target *target);

void tracee_release(struct target *target, struct tracee *tracee);

/* Whether it was stopped in a system call that it will make again. */
bool tracee_is_asleep(const struct tracee *tracee);
