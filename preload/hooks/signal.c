/* The host sees only its own signal handlers, and a jump out of a handler ends the wrapper that it interrupted. */
#include "preload/hooks/wait.h"
#include "preload/life/fatal.h"

#include <setjmp.h>

REAL_DECLARE(sigaction);

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    bool resets = action && action->sa_handler == SIG_DFL;
    int result = REAL(sigaction)(number, action, old);
    if (result == 0 && old)
        fatal_hide(number, old);
    if (result == 0 && resets)
        fatal_cover(number);
    return result;
}

#define SETS_HANDLER(name)                                                                                             \
    ANY_WRAPPER(name) {                                                                                                \
        sighandler_t old = (sighandler_t)ANY_REAL(name)(ANY_ARGUMENTS);                                                \
        if ((sighandler_t)b == SIG_DFL)                                                                                \
            fatal_cover((int)a);                                                                                       \
        return (long)fatal_hide_handler(old);                                                                          \
    }

SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(ssignal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_HANDLER(sigset)

#define JUMPS(name)                                                                                                    \
    ANY_WRAPPER(name) {                                                                                                \
        gate_abandon();                                                                                                \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

JUMPS(longjmp)
JUMPS(_longjmp)
JUMPS(siglongjmp)
JUMPS(__longjmp_chk)
