/* A stack of the library's own for each thread's signals, which the host does not see.
 *
 * A signal's frame takes kilobytes, and a fiber or the host's alternate stack may not have them. But the kernel keeps
 * only one alternate stack for a thread. So ours takes that place, the host's is kept here, and a signal for the host
 * is moved to where it would have landed. A signal handler may use all of this. */
#pragma once

#include "preload/sys/arena.h"
#include "preload/sys/cpu.h"
#include "preload/sys/kernel_action.h"

/* For the calling thread. If there is no memory, it goes without. */
void signal_stack_begin(void);
void signal_stack_end(void);

/* The host has found our stacks and takes them for its own. Its handlers then stay there, unless it has set another. */
void signal_stack_lend(void);

/* The calling thread's; empty if it has none. */
struct range signal_stack_range(void);

/* The mapping that holds them. Needs the slow-path lock. */
struct range signal_stack_region(void);

/* Names the mask of a call such as sigsuspend that the thread is about to make, or NULL. Returns the last one. */
const sigset_t *signal_stack_exchange_wait_mask(const sigset_t *mask);

/* sigaltstack, as the host would find it without ours. Returns 0 or a negated error number. */
int signal_stack_exchange(const stack_t *wanted, stack_t *old);

/* Whether the caller runs on the host's alternate stack, and the kernel does not know it. */
bool signal_stack_is_on_hosts(void);

/* Runs another's handler as the kernel would have: on its stack and with its mask. The caller is a handler that blocks
 * every signal, and must have nothing left to do, since this may return from the signal by itself. */
void signal_stack_pass_on(const struct caller *caller, const struct kernel_action *action, int number, siginfo_t *info,
                          ucontext_t *context);

/* For a handler that the kernel has already put in the right place. */
void signal_stack_run_here(int number, siginfo_t *info, ucontext_t *context, kernel_handler *handler);
