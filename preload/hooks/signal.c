/* The host sees only its own signal handlers, and a jump out of a handler ends the wrapper that it interrupted. */
#include "preload/hooks/signal.h"

#include "common/sys.h"
#include "preload/hooks/wait.h"
#include "preload/life/fatal.h"
#include "preload/life/relay.h"
#include "preload/sys/signal_stack.h"

#include <errno.h>
#include <setjmp.h>

REAL_DECLARE(sigaction);

static void hide(int number, struct sigaction *action) {
    fatal_hide(number, action);
    relay_hide(number, action);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    bool resets = action && action->sa_handler == SIG_DFL;
    bool wants_stack = action && action->sa_flags & SA_ONSTACK;
    int result = REAL(sigaction)(number, action, old);
    if (result == 0 && old)
        hide(number, old);
    if (result == 0 && resets)
        fatal_cover(number);
    else if (result == 0 && wants_stack)
        relay_cover(number);
    return result;
}

int signal_set_stack(const stack_t *wanted, stack_t *old) {
    bool is_vforked = process.started && process.pid != SYS(getpid); /* so what is kept here is the parent's */
    int error = is_vforked ? (int)SYS(sigaltstack, wanted, old) : signal_stack_exchange(wanted, old);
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
        hide((int)a, &old);                                                                                            \
        if ((sighandler_t)b == SIG_DFL)                                                                                \
            fatal_cover((int)a);                                                                                       \
        return (long)old.sa_handler;                                                                                   \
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

/* It refuses to jump down the address space, unless the kernel says that this is an alternate stack. */
ANY_WRAPPER(__longjmp_chk) {
    gate_abandon();
    return (signal_stack_is_on_hosts() ? ANY_REAL(siglongjmp) : ANY_REAL(__longjmp_chk))(ANY_ARGUMENTS);
}
