/* What differs between processors. Each has a header, which also defines CALLER(), and a source file. */
#pragma once

#include "preload/sys/compiler.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Where a wrapper was called from. It points into the wrapper's frame, so pass it by address, which also keeps the
 * compiler from leaving that frame by a tail call. */
struct caller {
    uintptr_t return_address, sp;
    const uintptr_t *fp_slot;
    const char *label; /* the wrapped call's name, a string constant */
};

/* For a call off the fast path. If no other call gets the caller's address, the fast path does not store it. */
#define CALLER_COPY(of) (&(const struct caller){(of)->return_address, (of)->sp, (of)->fp_slot, (of)->label})

/* The registers that unwinding needs. */
struct registers {
    uintptr_t pc, sp, fp;
    uintptr_t link; /* the return address of an interrupted leaf, where the processor has such a register */
};

#if defined(__x86_64__)
#include "preload/sys/cpu_x86_64.h"
#else
#include "preload/sys/cpu_aarch64.h"
#endif

void cpu_call_on_stack(void *argument, void (*function)(void *), void *stack_top);

/* The kernel's struct clone_args, as in Linux 5.3. */
struct cpu_clone {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_bytes, tls;
};

/* Makes the system call `number`, a clone with those five arguments. `task` begins with a pointer to a function.
 * The new thread calls that with `task`, and ends. */
long cpu_start_thread(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, long number, void *task);

/* For a signal's frame that has been copied `shift` bytes away: mends the pointers within it. */
void cpu_move_context(ucontext_t *context, uintptr_t shift);

/* Enters `function` on that frame as the kernel enters a handler, with the first five arguments. */
typedef void cpu_handler_function(int, siginfo_t *, ucontext_t *, void (*)(int, siginfo_t *, void *), uint64_t);
_Noreturn void cpu_enter_handler(int number, siginfo_t *info, ucontext_t *context,
                                 void (*handler)(int, siginfo_t *, void *), uint64_t mask,
                                 cpu_handler_function *function, uintptr_t return_address, uintptr_t fp);

/* Whether the code at this return address, which must be readable, returns from a signal. */
bool cpu_is_signal_return(uintptr_t return_address);

/* Whether this readable address is in a stub that has no unwind table and leaves the link register as it is. */
bool cpu_is_linker_stub(uintptr_t address);

/* If the code at this return address only drops some bytes of stack and returns, that many; else 0. The page of the
 * byte before it must be readable. */
unsigned cpu_frameless_bytes(uintptr_t return_address);

/* The address to which the first function of a makecontext fiber returns. */
uintptr_t cpu_fiber_return_address(void);

/* Whether the instruction at this address, which must be readable, makes a system call. */
bool cpu_is_system_call(uintptr_t address);

/* These three are for a context that a signal interrupted just after a system call, whose six arguments are given. */
long cpu_call_result(const ucontext_t *context);
bool cpu_has_call_arguments(const ucontext_t *context, const uintptr_t *arguments);
void cpu_repeat_call(ucontext_t *context, uintptr_t number, const uintptr_t *arguments);

/* For the end of a handler that the kernel has entered. After a stop, a thread goes back to a timed wait by
 * restart_syscall, which fails once rt_sigreturn has been called. At that instruction this returns from the signal by
 * itself, and otherwise to its caller. */
void cpu_keep_restart(const ucontext_t *context);

/* The registers of a signal's context that may hold a pointer. */
struct cpu_saved {
    const void *general, *vector;
    size_t general_bytes, vector_bytes;
};

struct cpu_saved cpu_saved_in(const ucontext_t *context, bool at_system_call);
