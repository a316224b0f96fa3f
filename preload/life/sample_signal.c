#include "preload/life/sample_signal.h"

#include "common/sys.h"
#include "preload/leaks/stop.h"
#include "preload/sys/ledger.h"
#include "preload/sys/signal_stack.h"
#include "preload/sys/slow_path.h"
#include "preload/time/cpu_sampler.h"

enum { KERNEL_SA_RESTORER = 0x04000000 };

_Static_assert(LEDGER_SAMPLE_SIGNAL == __SIGRTMIN, "glibc's SIGCANCEL");

static struct kernel_action glibc_action;

static void handle(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER) {
        cpu_sampler_take(info, context);
        stop_note_cut_call(context);
        cpu_keep_restart(context);
    } else if (glibc_action.flags & SA_SIGINFO) {
        signal_stack_pass_on(CALLER(NULL), &glibc_action, number, info, context);
    }
}

/* glibc's own way back from a handler, which unwinders know. It shows in any action that glibc has set. */
static void find_restorer(struct kernel_action *action) {
    struct kernel_action saved = {0};
    struct kernel_action set = {0};
    struct sigaction same;
    SYS(rt_sigaction, SIGSTKFLT, NULL, &saved, sizeof(saved.mask));
    __sigaction(SIGSTKFLT, NULL, &same);
    __sigaction(SIGSTKFLT, &same, NULL);
    SYS(rt_sigaction, SIGSTKFLT, &saved, &set, sizeof(saved.mask));
    action->restorer = set.restorer;
    action->flags |= set.flags & KERNEL_SA_RESTORER;
}

void sample_signal_install(void) {
    static struct kernel_action ours;
    SLOW_PATH_SCOPE();
    if (!(process.recording && ledger.header->settings.events & EVENT_CPU))
        return;
    if (!ours.handler) {
        /* With the host's signals blocked, none of its handlers can leave ours by longjmp. */
        ours = (struct kernel_action){handle, SA_SIGINFO | SA_RESTART | SA_ONSTACK, NULL, UINT64_MAX};
        find_restorer(&ours);
    }
    struct kernel_action current = {0};
    SYS(rt_sigaction, LEDGER_SAMPLE_SIGNAL, NULL, &current, sizeof(current.mask));
    if (current.handler == handle)
        return;
    glibc_action = current;
    SYS(rt_sigaction, LEDGER_SAMPLE_SIGNAL, &ours, NULL, sizeof(ours.mask));
}
