#include "preload/life/fatal.h"

#include "common/sys.h"
#include "preload/life/finish.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/sys/cpu.h"
#include "preload/sys/kernel_action.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"

#include <ucontext.h>

enum { LEAST_STACK_BYTES = 8192 };

/* A host's alternate stack may be too small for a signal that it did not expect. */
static bool has_small_stack;

static struct shown {
    int flags;
    uint64_t mask;
    void (*restorer)(void);
} shown[_NSIG];

static bool is_fatal(int number) {
    const uint64_t harmless = 1U << SIGCHLD | 1U << SIGCONT | 1U << SIGURG | 1U << SIGWINCH | 1U << SIGTSTP |
                              1U << SIGTTIN | 1U << SIGTTOU | 1U << SIGSTOP | 1U << SIGKILL | 1U;
    return number >= __SIGRTMIN ? number >= SIGRTMIN && number < _NSIG : number > 0 && !(harmless >> number & 1);
}

/* The signal comes again, with its own information, as the handler returns: a core dump shows the host's registers. */
static void handle(int number, siginfo_t *info, void *context) {
    finish_by_signal(number, cpu_registers_of(context).pc);
    __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    long pid = SYS(getpid);
    long tid = SYS(gettid);
    if (SYS(rt_tgsigqueueinfo, pid, tid, number, info) < 0)
        SYS(tgkill, pid, tid, number);
    sigdelset(&((ucontext_t *)context)->uc_sigmask, number); /* it may have come through sigsuspend */
}

static bool is_default(const struct sigaction *action) {
    return action->sa_handler == SIG_DFL || action->sa_sigaction == handle;
}

static void cover(int number) {
    struct sigaction ours = {.sa_sigaction = handle,
                             .sa_flags = SA_SIGINFO | SA_RESTART | (has_small_stack ? 0 : SA_ONSTACK)};
    struct sigaction current;
    if (!is_fatal(number) || __sigaction(number, NULL, &current) != 0 || !is_default(&current))
        return;
    sigfillset(&ours.sa_mask);
    if (current.sa_handler == SIG_DFL)
        shown[number] = (struct shown){current.sa_flags, current.sa_mask.__val[0], current.sa_restorer};
    __sigaction(number, &ours, &current);
    if (!is_default(&current)) /* another thread had just set its own */
        __sigaction(number, &current, NULL);
}

/* The kernel spares PID 1 the signals that it has no handler for. */
static bool may_cover(void) {
    return image_is_own() && process.pid != 1 && !self_is_late;
}

void fatal_cover_all(void) {
    SLOW_PATH_SCOPE();
    for (int number = may_cover() ? 1 : _NSIG; number < _NSIG; number++)
        cover(number);
}

void fatal_cover(int number) {
    if (!is_fatal(number) || !may_cover())
        return;
    SLOW_PATH_SCOPE();
    cover(number);
}

void fatal_uncover_all(void) {
    for (int number = 1; number < _NSIG; number++) {
        struct sigaction action;
        if (!is_fatal(number) || __sigaction(number, NULL, &action) != 0 || action.sa_sigaction != handle)
            continue;
        fatal_hide(number, &action);
        __sigaction(number, &action, NULL);
    }
}

void fatal_note_stack(size_t size) {
    if (size >= LEAST_STACK_BYTES || has_small_stack || threads_have_signal_stacks())
        return;
    has_small_stack = true;
    fatal_cover_all();
}

void fatal_hide(int number, struct sigaction *action) {
    if (action->sa_sigaction != handle)
        return;
    action->sa_handler = SIG_DFL;
    action->sa_flags = shown[number].flags;
    action->sa_mask.__val[0] = shown[number].mask;
    action->sa_restorer = shown[number].restorer;
}
