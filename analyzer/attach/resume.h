/* Has a stopped thread finish the system call that the stop has cut short, by way of the stub in common/stubs.h. */
#pragma once

#include "analyzer/attach/calls.h"

#include <sys/user.h>

enum { CALL_BYTES = 2 };

/* A thread as the program knows it: one that is in the stub is shown in the call that the stub stands in for. */
struct resumed {
    struct user_regs_struct registers; /* rax is the count so far, or what the kernel has returned */
    uint64_t deadline_ns;              /* of the call's timeout; 0 while that is not known */
};

/* From the registers of a thread that has just stopped. */
struct resumed resume_unwrap(const struct target *target, struct user_regs_struct registers);

/* The same for a thread that sleeps. */
void resume_unwrap_call(const struct target *target, struct remote_call *call);

/* The call that these registers were in. */
struct remote_call resume_call_of(const struct user_regs_struct *registers);

/* False if the thread can go on as it is. */
bool resume_plan(const struct target *target, int tid, const struct resumed *resumed, struct rest *rest);

/* Lays the frame on the thread's stack, with the time that is left by now, and returns the registers for the stub. */
struct user_regs_struct resume_wrap(const struct target *target, int tid, const struct resumed *resumed,
                                    struct rest *rest);
