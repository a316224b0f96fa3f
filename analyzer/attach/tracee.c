#include "analyzer/attach/tracee.h"

#include "analyzer/attach/stubs.h"
#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"
#include "include/ledger/header.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { PATIENCE_US = 10000000, LOOK_US = 20000, MOST_DROPS = 16 };

/* An exec by one thread waits until the tracer has collected the others, which it has killed. */
static void collect_ended(int pid) {
    g_autoptr(GArray) tids = proc_list_threads(pid);
    ARRAY_EACH (const int, tids, tid) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)*tid, &info, WEXITED | __WALL | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
            info.si_code != CLD_TRAPPED)
            waitpid(*tid, NULL, __WALL | WNOHANG);
    }
}

static int seized_pid;

/* It interrupts nothing but the ptrace below, so it may call anything. */
static void on_alarm(int number G_GNUC_UNUSED) {
    int saved_errno = errno;
    collect_ended(seized_pid);
    errno = saved_errno;
}

/* PTRACE_SEIZE in turn waits for that exec. */
static int seize(int pid, int tid) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    seized_pid = pid;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, LOOK_US}, {0, LOOK_US}}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    int error = ptrace(PTRACE_SEIZE, tid, NULL, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) != 0 ? errno : 0;
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return error;
}

bool tracee_read_call(const struct target *target, int tid, struct remote_call *call) {
    bool sleeps = remote_read_call(target->pid, tid, call);
    resume_unwrap_call(target, call);
    return sleeps;
}

bool tracee_is_fragile(struct target *target, int tid) {
    struct remote_call call;
    bool is_fragile = tracee_read_call(target, tid, &call) && calls_are_fragile(target, tid, &call);
    if (is_fragile && call.number != SYS_close) {
        target->fragile_tid = tid;
        target->fragile_number = call.number;
    }
    return is_fragile || tid == target->fragile_tid;
}

static void give_up_on(struct target *target, int tid) {
    g_array_append_val(target->overdue, tid);
}

int tracee_seize(struct target *target, struct tracee *tracee, int tid) {
    struct remote_call call;
    *tracee = (struct tracee){.tid = tid};
    if (tracee_is_fragile(target, tid))
        return EBUSY;
    int error = seize(target->pid, tid);
    if (error)
        return error;
    /* Nothing is known of a new program, so a call of its could not be mended. A later exec stops by itself. */
    if (!target_is_same_image(target, tid)) {
        give_up_on(target, tid);
        return ESRCH;
    }
    if (tracee_read_call(target, tid, &call) && calls_may_be_timed(call.number))
        tracee->nap = nap_observe(target->pid, tid);
    tracee_interrupt(tracee);
    return 0;
}

void tracee_interrupt(const struct tracee *tracee) {
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, 0L);
}

static void set_registers(const struct target *target, struct tracee *tracee) {
    tracee->registers =
        tracee->needs_stub ? resume_wrap(target, tracee->tid, &tracee->own, &tracee->rest) : tracee->own.registers;
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
}

/* At once, since the analyzer may be killed. The time that is left is put in again when the thread goes on. */
static bool mend(struct target *target, struct tracee *tracee) {
    if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) != 0)
        return false;
    stubs_install(target, tracee->tid);
    tracee->own = resume_unwrap(target, tracee->registers);
    tracee->needs_stub = resume_plan(target, tracee->tid, &tracee->own, &tracee->rest);
    if (tracee->needs_stub && tracee->rest.timeout_ns && !tracee->own.deadline_ns)
        tracee->own.deadline_ns = nap_find_start_ns(&tracee->nap, target->pid, tracee->tid) + tracee->rest.timeout_ns;
    tracee->nap = (struct nap){0};
    set_registers(target, tracee);
    return true;
}

void tracee_resume(const struct target *target, struct tracee *tracee) {
    set_registers(target, tracee);
    ptrace(PTRACE_CONT, tracee->tid, NULL, 0L);
    tracee->is_stopped = false;
}

static bool is_sample(const siginfo_t *info) {
    return info->si_signo == LEDGER_SAMPLE_SIGNAL && info->si_code == SI_TIMER;
}

/* A CPU sample comes as a thread leaves the kernel, and cuts no call short. After a stop it would, and is dropped. */
static long signal_to_pass(int tid, int status) {
    siginfo_t info = {0};
    if (status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP)
        return 0;
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
    return is_sample(&info) ? 0 : WSTOPSIG(status);
}

/* Returns false while it has neither stopped nor ended. */
static bool let_go_if_stopped(struct target *target, int tid) {
    int status = 0;
    if (waitpid(tid, &status, __WALL | WNOHANG) == 0)
        return false;
    if (target_is_same_image(target, tid))
        mend(target, &(struct tracee){.tid = tid});
    ptrace(PTRACE_DETACH, tid, NULL, signal_to_pass(tid, status));
    return true;
}

void tracee_tend(struct target *target) {
    for (unsigned i = target->overdue->len; i-- > 0;)
        if (let_go_if_stopped(target, g_array_index(target->overdue, int, i)))
            g_array_remove_index_fast(target->overdue, i);
}

/* A first thread that has ended is not reported while others live. */
int tracee_await_any(struct target *target, int tid, int *status) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (int64_t end_us = g_get_monotonic_time() + PATIENCE_US; g_get_monotonic_time() < end_us;) {
        int result = waitpid(tid, status, __WALL | WNOHANG);
        if (result > 0 && *status >> 16 == PTRACE_EVENT_EXEC)
            ptrace(PTRACE_DETACH, tid, NULL, 0L);
        if (result)
            return result > 0 && WIFSTOPPED(*status) && *status >> 16 != PTRACE_EVENT_EXEC ? 0 : ESRCH;
        tracee_tend(target);
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = LOOK_US * 1000L}) > 0)
            continue;
        collect_ended(target->pid);
        g_autofree char *text = proc_read(target->pid, tid, "status", NULL);
        if (strchr("ZX", proc_status_state(text)) && !waitpid(tid, status, __WALL | WNOHANG))
            return ESRCH;
    }
    give_up_on(target, tid);
    return ETIMEDOUT;
}

int tracee_await(struct target *target, struct tracee *tracee) {
    int status = 0;
    int error = 0;
    /* A signal that was on its way goes first, and any stop uses up the request for one. */
    while (!(error = tracee_await_any(target, tracee->tid, &status)) && status >> 16 != PTRACE_EVENT_STOP) {
        tracee_interrupt(tracee);
        ptrace(PTRACE_CONT, tracee->tid, NULL, signal_to_pass(tracee->tid, status));
    }
    if (error || !mend(target, tracee))
        return error ?: ESRCH;
    tracee->is_stopped = true;
    tracee->is_alone = WSTOPSIG(status) != SIGTRAP;
    return 0;
}

static bool has_sample_pending(int tid) {
    siginfo_t pending[8];
    struct __ptrace_peeksiginfo_args which = {.nr = G_N_ELEMENTS(pending)};
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask);
    long count = mask >> (LEDGER_SAMPLE_SIGNAL - 1) & 1 ? 0 : ptrace(PTRACE_PEEKSIGINFO, tid, &which, pending);
    while (count > 0 && !is_sample(&pending[count - 1]))
        count--;
    return count > 0;
}

/* It stops again as it takes the signal; or at its system call, if the kernel has dropped that of a deleted timer. */
static void drop_sample(struct target *target, struct tracee *tracee) {
    int status = 0;
    tracee->is_stopped = false;
    if (ptrace(PTRACE_SYSCALL, tracee->tid, NULL, 0L) != 0 || tracee_await_any(target, tracee->tid, &status) != 0)
        return;
    tracee_interrupt(tracee);
    ptrace(PTRACE_CONT, tracee->tid, NULL, signal_to_pass(tracee->tid, status));
    tracee_await(target, tracee);
}

void tracee_release(struct target *target, struct tracee *tracee) {
    if (!tracee->is_stopped)
        return;
    set_registers(target, tracee);
    for (int i = 0; i < MOST_DROPS && tracee->is_stopped && tracee_is_asleep(tracee) && has_sample_pending(tracee->tid);
         i++)
        drop_sample(target, tracee);
    if (ptrace(PTRACE_DETACH, tracee->tid, NULL, 0L) != 0)
        give_up_on(target, tracee->tid);
    tracee->is_stopped = false;
}

bool tracee_is_asleep(const struct tracee *tracee) {
    long result = (long)tracee->registers.rax;
    return (long)tracee->registers.orig_rax >= 0 && result >= RESTART_WITH_TIME_LEFT &&
           result <= RESTART_BY_HANDLER_S_FLAG;
}
