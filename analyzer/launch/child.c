#include "analyzer/launch/child.h"

#include "analyzer/base/array.h"
#include "common/sys.h"
#include "common/task.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Job control's signals are left alone: they come to the whole group, and should stop the analyzer too. */
static void hold_signals(struct child *child) {
    static const int numbers[] = {SIGCHLD, SIGHUP,   SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                  SIGABRT, SIGWINCH, SIGPIPE, SIGPWR,  SIGSEGV, SIGXCPU, SIGIO};
    sigemptyset(&child->handled);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&child->handled, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&child->handled, number);
    sigprocmask(SIG_BLOCK, &child->handled, &child->old_mask);
    /* If it came to us ignored, the child would be reaped unseen. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->old_on_child);
}

static void restore_signals(const struct child *child) {
    sigaction(SIGCHLD, &child->old_on_child, NULL);
    sigprocmask(SIG_SETMASK, &child->old_mask, NULL);
}

static G_GNUC_NORETURN void become(const struct child *child, char **command, char **environment, int report_fd) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be passed on */
    restore_signals(child);
    execvpe(command[0], command, environment);
    int error = errno;
    _exit(write(report_fd, &error, sizeof(error)) < 0 ? 126 : 127);
}

int child_start(struct child *child, char **command, char **environment) {
    int report[2];
    hold_signals(child);
    if (pipe2(report, O_CLOEXEC) < 0)
        return -errno;
    child->pid = fork();
    if (child->pid == 0)
        become(child, command, environment, report[1]);
    int error = child->pid < 0 ? -errno : 0;
    close(report[1]);
    if (!error && read(report[0], &error, sizeof(error)) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    return error;
}

bool child_is_adopted(const struct child *child, int pid) {
    if (!child->strangers)
        return false;
    ARRAY_EACH (const int, child->strangers, stranger)
        if (*stranger == pid)
            return false;
    return waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* The terminal signals the whole group, so the child has those already; but its hang-up goes to the session's leader.
 * What the child sends to its parent or its group must not come back to it. An orphan's signal was meant for init. */
static bool is_for_child(const struct child *child, const siginfo_t *signal) {
    if (signal->si_signo == SIGIO)
        return signal->si_code == SI_USER;
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGALRM || (signal->si_signo == SIGHUP && getsid(0) == getpid()) ||
               getpgid(child->pid) != getpgrp();
    return signal->si_signo != SIGCHLD && signal->si_pid != child->pid && signal->si_pid != getpid() &&
           !child_is_adopted(child, signal->si_pid);
}

/* Whoever waits for an orphan's pid to go would wait for ever while it is a zombie of ours. */
static void reap_others(const struct child *child) {
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || !ended.si_pid || ended.si_pid == child->pid)
            return;
        waitpid(ended.si_pid, NULL, 0);
    }
}

void child_wait(struct child *child, struct sampler *sampler, struct tree *tree, struct plan_server *plans) {
    struct ledger_resident own = {0};
    task_read_resident(0, &own);
    child->own_peak_bytes = own.peak_bytes;
    siginfo_t ended = {0};
    while (waitid(P_PID, (id_t)child->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid) {
        siginfo_t signal;
        reap_others(child);
        if (plans)
            plan_server_answer(plans);
        int64_t wait_ns = sampler ? sampler_tick(sampler) : INT64_MAX;
        int64_t poll_ns = tree ? tree_tick(tree) : INT64_MAX;
        wait_ns = MIN(wait_ns, poll_ns);
        const struct timespec timeout = {wait_ns / (int64_t)SECOND_NS, wait_ns % (int64_t)SECOND_NS};
        if (sigtimedwait(&child->handled, &signal, sampler || tree ? &timeout : NULL) > 0 &&
            is_for_child(child, &signal))
            kill(child->pid, signal.si_signo);
    }
}

int child_reap(struct child *child) {
    int status = 0;
    struct rusage usage = {0};
    wait4(child->pid, &status, 0, &usage);
    uint64_t peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    child->peak_rss_bytes = peak_bytes > child->own_peak_bytes ? peak_bytes : 0;
    return status;
}

void child_release(struct child *child) {
    while (sigtimedwait(&child->handled, NULL, &(struct timespec){0}) > 0)
        continue;
    sigaddset(&child->old_mask, SIGPIPE); /* a closed stderr must not change how the analyzer ends */
    restore_signals(child);
}

int child_end_alike(int wait_status) {
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* ours would replace the child's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number; /* as pid 1, which no such signal ends */
}
