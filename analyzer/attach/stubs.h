/* Two pieces of code for the target, in the unused bytes after glibc's own. Each lets a thread go on by itself, so the
 * analyzer may be killed at any moment. */
#pragma once

#include "analyzer/attach/target.h"

#include <sys/user.h>

/* The kernel's results for a call that it will make again: the first unless a handler runs. */
enum { RESTART_UNLESS_HANDLED = -514, RESTART_FIRST = -516, RESTART_LAST = -512 };

enum { RED_ZONE_BYTES = 128, CALL_BYTES = 2 };

/* `tid` is of a stopped thread. */
bool stubs_install(struct target *target, int tid);

/* Where a function that the analyzer has called returns to. The result goes to rdi for a system call, which ends at the
 * second address. If the analyzer is not there to see that, rt_sigreturn follows. */
uint64_t stubs_return_address(const struct target *target);
uint64_t stubs_returned_address(const struct target *target);

/* For a thread whose stop has cut a read or a write short: has it transfer the rest, and return the sum. */
void stubs_complete_transfer(const struct target *target, int tid, struct user_regs_struct *registers);

/* If the thread is doing that, changes the registers to those of the call itself. */
void stubs_unwrap_transfer(const struct target *target, struct user_regs_struct *registers);
