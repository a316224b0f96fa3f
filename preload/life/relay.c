#include "preload/life/relay.h"

#include "common/sys.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

/* Not wiped, since a forked child has the same handlers. */
static struct kernel_action covered[_NSIG];

static void relay_away(int number, siginfo_t *info, void *context) {
    signal_stack_pass_on(CALLER(NULL), &covered[number], number, info, context);
}

static void relay_here(int number, siginfo_t *info, void *context) {
    signal_stack_run_here(number, info, context, covered[number].handler);
}

bool relay_is_needed(void) {
    return threads_have_signal_stacks() && !image_is_vforked();
}

/* By the kernel's own record, since a sanitizer may have put its handler in place of the host's. */
void relay_cover(int number) {
    if (!relay_is_needed())
        return;
    SLOW_PATH_SCOPE();
    struct kernel_action found = {0};
    struct object object;
    SYS(rt_sigaction, number, NULL, &found, sizeof(found.mask));
    uintptr_t handler = (uintptr_t)found.handler;
    if (handler <= (uintptr_t)SIG_IGN || self_contains(handler))
        return;
    bool moves = found.flags & SA_ONSTACK;
    /* Go asks the kernel itself for the alternate stack. */
    if (moves && objects_find(handler, &object) && objects_mentions(&object, "crosscall2"))
        signal_stack_lend();
    covered[number] = found;
    struct kernel_action ours = {moves ? relay_away : relay_here, found.flags | SA_SIGINFO, found.restorer,
                                 moves ? UINT64_MAX : found.mask};
    SYS(rt_sigaction, number, &ours, &found, sizeof(found.mask));
    if (found.handler != covered[number].handler) /* another thread had just set its own, and will cover that */
        SYS(rt_sigaction, number, &found, NULL, sizeof(found.mask));
}

void relay_cover_all(void) {
    SLOW_PATH_SCOPE();
    for (int number = 1; number < _NSIG; number++)
        if (number < __SIGRTMIN || number >= SIGRTMIN)
            relay_cover(number);
}

void relay_hide(int number, struct kernel_action *action) {
    bool is_ours = action->handler == relay_away || action->handler == relay_here;
    /* SA_RESETHAND takes only the handler away. */
    bool was_ours = !action->handler && action->flags & SA_RESETHAND && covered[number].flags & SA_RESETHAND;
    if (!is_ours && !was_ours)
        return;
    action->handler = is_ours ? covered[number].handler : NULL;
    action->flags = (action->flags & ~(unsigned long)SA_SIGINFO) | (covered[number].flags & SA_SIGINFO);
    action->mask = covered[number].mask;
}
