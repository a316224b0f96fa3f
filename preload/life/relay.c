#include "preload/life/relay.h"

#include "common/sys.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/sys/cold.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"

/* Not wiped, since a forked child has the same handlers. */
static struct kernel_action covered[_NSIG];

static void relay(int number, siginfo_t *info, void *context) {
    signal_stack_pass_on(CALLER(NULL), &covered[number], number, info, context);
}

static bool needs_cover(const struct kernel_action *action) {
    uintptr_t handler = (uintptr_t)action->handler;
    return action->flags & SA_ONSTACK && handler > (uintptr_t)SIG_IGN && !self_contains(handler);
}

/* By the kernel's own record, since a sanitizer may have put its handler in place of the host's. */
static void cover(int number) {
    struct kernel_action found = {0};
    SYS(rt_sigaction, number, NULL, &found, sizeof(found.mask));
    if (!needs_cover(&found))
        return;
    covered[number] = found;
    struct kernel_action ours = {relay, found.flags | SA_SIGINFO, found.restorer, UINT64_MAX};
    SYS(rt_sigaction, number, &ours, &found, sizeof(found.mask));
    if (found.handler != covered[number].handler) /* another thread had just set its own, and will cover that */
        SYS(rt_sigaction, number, &found, NULL, sizeof(found.mask));
}

void relay_cover(int number) {
    if (!threads_have_signal_stacks() || !image_is_own())
        return;
    COLD_SCOPE();
    cover(number);
}

void relay_cover_all(void) {
    COLD_SCOPE();
    for (int number = 1; number < _NSIG && threads_have_signal_stacks(); number++)
        if (number < __SIGRTMIN || number >= SIGRTMIN)
            cover(number);
}

void relay_hide(int number, struct sigaction *action) {
    if (action->sa_sigaction != relay)
        return;
    action->sa_sigaction = covered[number].handler;
    action->sa_flags = (int)covered[number].flags;
    action->sa_mask.__val[0] = covered[number].mask;
}
