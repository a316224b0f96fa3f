#include "analyzer/attach/tracee.h"

#include "analyzer/base/proc.h"
#include "include/ledger/header.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { PATIENCE_US = 10000000, LOOK_NS = 20000000 };

int tracee_seize(struct tracee *tracee, int tid) {
    *tracee = (struct tracee){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) != 0)
        return errno;
    tracee_interrupt(tracee);
    return 0;
}

void tracee_resume(struct tracee *tracee) {
    ptrace(PTRACE_CONT, tracee->tid, NULL, 0L);
    tracee->is_stopped = false;
}

void tracee_interrupt(const struct tracee *tracee) {
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, 0L);
}

/* epoll_wait, sigtimedwait and calls on a socket with a timeout are not restarted by the kernel, even after a stop. */
static void mend(struct target *target, struct tracee *tracee) {
    struct user_regs_struct *registers = &tracee->registers;
    long number = (long)registers->orig_rax;
    if (number < 0)
        return;
    /* The kernel has stepped back to make the call again, and the thread has not got there yet. */
    if (registers->rip + CALL_BYTES == registers->rcx) {
        registers->rax = (uint64_t)(registers->rax == SYS_restart_syscall ? RESTART_FIRST : RESTART_UNLESS_HANDLED);
        registers->rip = registers->rcx;
    }
    if ((long)registers->rax == -EINTR && number != SYS_close)
        registers->rax = (uint64_t)RESTART_UNLESS_HANDLED;
    stubs_unwrap_transfer(target, registers);
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, registers);
    stubs_complete_transfer(target, tracee->tid, registers);
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, registers);
}

static bool is_sample(const siginfo_t *info) {
    return info->si_signo == LEDGER_REQUEST_SIGNAL && info->si_code == SI_TIMER;
}

/* A CPU sample comes as a thread leaves the kernel, and cuts no call short. After a stop it would, and is dropped. */
static long signal_to_pass(int tid, int status) {
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
    return is_sample(&info) ? 0 : WSTOPSIG(status);
}

void tracee_tend(struct target *target) {
    for (unsigned i = target->overdue->len; i-- > 0;) {
        struct tracee tracee = {.tid = g_array_index(target->overdue, int, i)};
        int status = 0;
        if (waitpid(tracee.tid, &status, __WALL | WNOHANG) == 0)
            continue;
        bool has_signal = !(status >> 16) && WSTOPSIG(status) != SYSTEM_CALL_STOP;
        if (status >> 16 && ptrace(PTRACE_GETREGS, tracee.tid, NULL, &tracee.registers) == 0)
            mend(target, &tracee);
        ptrace(PTRACE_DETACH, tracee.tid, NULL, has_signal ? signal_to_pass(tracee.tid, status) : 0);
        g_array_remove_index_fast(target->overdue, i);
    }
}

/* A first thread that has ended is not reported while others live. */
int tracee_await_any(struct target *target, int tid, int *status) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (int64_t end_us = g_get_monotonic_time() + PATIENCE_US; g_get_monotonic_time() < end_us;) {
        int result = waitpid(tid, status, __WALL | WNOHANG);
        if (result)
            return result > 0 && WIFSTOPPED(*status) ? 0 : ESRCH;
        tracee_tend(target);
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = LOOK_NS}) > 0)
            continue;
        g_autofree char *text = proc_read(target->pid, tid, "status", NULL);
        if (strchr("ZX", proc_status_state(text)) && !waitpid(tid, status, __WALL | WNOHANG))
            return ESRCH;
    }
    g_array_append_val(target->overdue, tid);
    return ETIMEDOUT;
}

static bool has_sample_pending(int tid) {
    siginfo_t pending[8];
    uint64_t mask = 0;
    struct __ptrace_peeksiginfo_args which = {.nr = G_N_ELEMENTS(pending)};
    ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask);
    long count = mask >> (LEDGER_REQUEST_SIGNAL - 1) & 1 ? 0 : ptrace(PTRACE_PEEKSIGINFO, tid, &which, pending);
    while (count > 0 && !is_sample(&pending[count - 1]))
        count--;
    return count > 0;
}

int tracee_await(struct target *target, struct tracee *tracee) {
    int status = 0;
    int error = 0;
    /* A signal that was on its way goes first, and any stop uses up the request for one. */
    while (!(error = tracee_await_any(target, tracee->tid, &status)) && status >> 16 != PTRACE_EVENT_STOP) {
        tracee_interrupt(tracee);
        ptrace(PTRACE_CONT, tracee->tid, NULL, signal_to_pass(tracee->tid, status));
    }
    if (error || ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) != 0)
        return error ?: ESRCH;
    tracee->is_stopped = true;
    stubs_install(target, tracee->tid);
    mend(target, tracee);
    return 0;
}

/* It stops again as it takes the signal. But newer kernels drop that of a timer that has been deleted. */
static void drop_sample(struct target *target, struct tracee *tracee) {
    enum { LOOKS = 100, LOOK_US = 200 };
    siginfo_t info = {0};
    tracee_resume(tracee);
    for (int look = 0; look < LOOKS && !info.si_pid; look++) {
        g_usleep(LOOK_US);
        waitid(P_PID, (id_t)tracee->tid, &info, WSTOPPED | WEXITED | __WALL | WNOHANG | WNOWAIT);
    }
    tracee_interrupt(tracee);
    tracee_await(target, tracee);
}

void tracee_release(struct target *target, struct tracee *tracee) {
    if (tracee->is_stopped && has_sample_pending(tracee->tid))
        drop_sample(target, tracee);
    if (tracee->is_stopped)
        ptrace(PTRACE_DETACH, tracee->tid, NULL, 0L);
    tracee->is_stopped = false;
}

bool tracee_is_asleep(const struct tracee *tracee) {
    long result = (long)tracee->registers.rax;
    return (long)tracee->registers.orig_rax >= 0 && result >= RESTART_FIRST && result <= RESTART_LAST;
}
