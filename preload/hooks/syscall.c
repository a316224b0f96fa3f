/* `syscall`, through which C++ futures and atomics and Rust's locks reach futexes. */
#include "preload/calls/mapping.h"
#include "preload/hooks/exec.h"
#include "preload/hooks/signal.h"
#include "preload/hooks/wrapper.h"
#include "preload/life/child.h"
#include "preload/life/finish.h"
#include "preload/sys/clock.h"
#include "preload/sys/private_fds.h"
#include "preload/sys/signal_stack.h"
#include "preload/waits/channels.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

REAL_DECLARE(syscall);

static OUT_OF_LINE long futex(const struct caller *caller, ANY_PARAMETERS) {
    uint32_t channel = b & FUTEX_PRIVATE_FLAG ? 0 : channels_of_address((const void *)a);
    WAIT_DECLARE();
    switch ((int)b & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        wait_begin_as(
            &wait, caller,
            (struct ledger_wait){.kind = WAIT_FUTEX, .address = (uintptr_t)a, .channel = channel, .timed = d != 0});
        break;
    case FUTEX_UNLOCK_PI:
        wait_signal(caller, (const void *)a, false);
        break;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        wait_signal(caller, (const void *)a, (int)c != 1);
        if (channel)
            wait_signal_channel(caller, channel);
        break;
    case FUTEX_WAKE_OP:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_CMP_REQUEUE_PI:
        wait_signal(caller, (const void *)a, true);
        break;
    default: /* such as FUTEX_TRYLOCK_PI, which neither waits nor wakes */
        break;
    }
    long result = REAL(syscall)(SYS_futex, ANY_ARGUMENTS);
    wait.outcome = result >= 0 ? WAIT_DONE : errno == ETIMEDOUT ? WAIT_TIMED_OUT : WAIT_ABANDONED;
    return result;
}

/* Whether the call, which has returned 0, did so in a child with memory of its own. */
static bool has_forked(long number, long first) {
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return (number == SYS_clone && !(first & CLONE_VM)) ||
           (number == SYS_clone3 && !(*(const uint64_t *)first & CLONE_VM));
}

static const sigset_t *wait_mask_of(long number, long first, long fourth, long fifth) {
    long mask = number == SYS_rt_sigsuspend ? first
                : number == SYS_ppoll       ? fourth
                : number == SYS_epoll_pwait ? fifth
                                            : 0;
    return (const sigset_t *)mask;
}

/* The seventh argument is on the stack, or junk that is there to be read. */
EXPORT long wrap_syscall(long number, ANY_PARAMETERS) __asm__("syscall");
long wrap_syscall(long number, ANY_PARAMETERS) {
    if (number == SYS_futex)
        return futex(CALLER("futex"), ANY_ARGUMENTS);
    if (mapping_is_syscall(number))
        return mapping_serve(&(struct mapping_call){CALLER("syscall"), NULL, number}, ANY_ARGUMENTS);
    if (number == SYS_execve)
        return exec_by_syscall(a, b, c);
    if (number == SYS_exit_group)
        finish_image(ENDING_EXIT, (int)a & 0xff);
    if (number == SYS_sigaltstack)
        return signal_set_stack((const stack_t *)a, (stack_t *)b);
    if (number == SYS_prctl && (int)a == PR_SET_TSC)
        clock_give_up_counter();
    /* libseccomp probes the kernel with no filter. */
    if ((number == SYS_prctl && (int)a == PR_SET_SECCOMP) ||
        (number == SYS_seccomp && a == SECCOMP_SET_MODE_FILTER && c))
        private_fds_note_filter();
    if (number == SYS_clone && a & CLONE_FILES)
        private_fds_note_sharing();
    WAIT_DECLARE();
    if (number == SYS_epoll_pwait || number == SYS_io_uring_enter || number == SYS_io_getevents)
        wait_begin(&wait, CALLER("syscall"), WAIT_POLL, ON_NOTHING);
    const sigset_t *outer_mask = signal_stack_exchange_wait_mask(wait_mask_of(number, a, d, e));
    long result;
    do {
        local.is_cut_short = false;
        result = REAL(syscall)(number, ANY_ARGUMENTS);
    } while (wait_is_cut_short(number == SYS_connect ? WAIT_CONNECT : WAIT_POLL, result));
    signal_stack_exchange_wait_mask(outer_mask);
    wait.outcome = result > 0 ? WAIT_DONE : WAIT_TIMED_OUT;
    if (result == 0 && number == SYS_rt_sigaction)
        signal_note_action((int)a, b, (struct kernel_action *)c);
    if (result == 0 && has_forked(number, a))
        child_enter();
    return number == SYS_close ? private_fds_after_close(result) : result;
}
