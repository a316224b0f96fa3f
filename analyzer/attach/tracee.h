/* Stops a thread so that it cannot tell: a system call that the stop ends is made again, or completed.
 * The caller is a keeper, which has no children and blocks its signals. When it ends, the kernel lets its threads go.
 */
#pragma once

#include "analyzer/attach/nap.h"
#include "analyzer/attach/resume.h"

#include <signal.h>

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

struct tracee {
    int tid;
    bool is_stopped;
    bool is_alone;                     /* the other threads stand still, by SIGSTOP or for the analyzer */
    bool needs_stub;                   /* to do `rest` */
    struct user_regs_struct registers; /* with which it will go on */
    struct resumed own;
    struct rest rest;
    struct nap nap;
};

/* Returns 0; ESRCH if it has ended or runs another program; EBUSY if it is in a call that must be left to end; or
 * another error number. The thread is on its way to a stop, which tracee_await must wait for. */
int tracee_seize(struct target *target, struct tracee *tracee, int tid);

/* Lets a stopped thread run, and then sends it on its way to the next stop. */
void tracee_resume(const struct target *target, struct tracee *tracee);
void tracee_interrupt(const struct tracee *tracee);

/* Returns 0; ESRCH; or ETIMEDOUT, after which tracee_tend looks after it. */
int tracee_await(struct target *target, struct tracee *tracee);

/* The same for any stop of a thread that is running under ptrace, with its status as waitpid gives it. */
int tracee_await_any(struct target *target, int tid, int *status);

/* Lets those go that were given up on and have stopped since. */
void tracee_tend(struct target *target);

void tracee_release(struct target *target, struct tracee *tracee);

/* Whether it was stopped in a system call that it will go back to. */
bool tracee_is_asleep(const struct tracee *tracee);

/* Reads the call that a thread sleeps in, as the program knows it. False if it is running, or has gone. */
bool tracee_read_call(const struct target *target, int tid, struct remote_call *call);

/* Whether the thread must not be stopped; see calls_are_fragile. One that has been woken inside such a call looks like
 * any that runs, so it is noted in the target for good. A close is only waited for. */
bool tracee_is_fragile(struct target *target, int tid);
