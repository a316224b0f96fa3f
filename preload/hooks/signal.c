/* The host sees only its own signal handlers. */
#include "preload/hooks/signal.h"

#include "common/sys.h"
#include "preload/hooks/wrapper.h"
#include "preload/life/fatal.h"
#include "preload/life/image.h"
#include "preload/life/relay.h"
#include "preload/sys/signal_stack.h"
#include "preload/sys/slow_path.h"

#include <errno.h>

REAL_DECLARE(sigaction);

static void hide(int number, struct sigaction *action) {
    fatal_hide(number, action);
    struct kernel_action seen = {action->sa_sigaction, (unsigned)action->sa_flags, NULL, action->sa_mask.__val[0]};
    relay_hide(number, &seen);
    action->sa_sigaction = seen.handler;
    action->sa_flags = (int)seen.flags;
    action->sa_mask.__val[0] = seen.mask;
}

/* Returns 0 or an error number. */
static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    bool resets = action && action->sa_handler == SIG_DFL;
    if (REAL(sigaction)(number, action, old) != 0)
        return errno;
    if (old)
        hide(number, old);
    if (action)
        (resets ? fatal_cover : relay_cover)(number);
    return 0;
}

/* Of two threads, each must get the other's handler as the old one, and not a relay that has changed since. */
static int set_action_alone(int number, const struct sigaction *action, struct sigaction *old) {
    SLOW_PATH_SCOPE();
    return set_action(number, action, old);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    int error = (relay_is_needed() ? set_action_alone : set_action)(number, action, old);
    errno = error ?: errno;
    return error ? -1 : 0;
}

void signal_note_action(int number, bool is_set, struct kernel_action *old) {
    if (old)
        relay_hide(number, old);
    if (is_set)
        relay_cover(number);
}

int signal_set_stack(const stack_t *wanted, stack_t *old) {
    int error = image_is_vforked() ? (int)SYS(sigaltstack, wanted, old) : signal_stack_exchange(wanted, old);
    if (error)
        errno = -error;
    else if (wanted && !(wanted->ss_flags & SS_DISABLE))
        fatal_note_stack(wanted->ss_size);
    return error ? -1 : 0;
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
    return signal_set_stack(wanted, old);
}

#define SETS_HANDLER(name)                                                                                             \
    ANY_WRAPPER(name) {                                                                                                \
        struct sigaction old = {.sa_handler = (sighandler_t)ANY_REAL(name)(ANY_ARGUMENTS)};                            \
        if (old.sa_handler == SIG_ERR)                                                                                 \
            return (long)SIG_ERR;                                                                                      \
        hide((int)a, &old);                                                                                            \
        ((sighandler_t)b == SIG_DFL ? fatal_cover : relay_cover)((int)a);                                              \
        return (long)old.sa_handler;                                                                                   \
    }

SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(ssignal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_HANDLER(sigset)

/* The calls that wait with a signal mask of their own, which is their argument `mask`. */
#define WAITS_MASKED(name, label, kind, mask)                                                                          \
    ANY_WRAPPER(name) {                                                                                                \
        const sigset_t *outer = signal_stack_exchange_wait_mask((const sigset_t *)(mask));                             \
        long result = wait_call(CALLER(#label), &real_##name, kind, ON_NOTHING, ANY_ARGUMENTS);                        \
        signal_stack_exchange_wait_mask(outer);                                                                        \
        return result;                                                                                                 \
    }

WAITS_MASKED(sigsuspend, sigsuspend, WAIT_SIGNAL, a)
WAITS_MASKED(ppoll, ppoll, WAIT_POLL, d)
WAITS_MASKED(__ppoll_chk, ppoll, WAIT_POLL, d)
WAITS_MASKED(pselect, pselect, WAIT_POLL, f)
WAITS_MASKED(epoll_pwait, epoll_pwait, WAIT_POLL, e)
WAITS_MASKED(epoll_pwait2, epoll_pwait2, WAIT_POLL, e)
SINCE(epoll_pwait2, 35)
