#include "preload/sys/cold.h"

#include "common/sys.h"
#include "preload/sys/cpu.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

enum { FREE, TAKEN, WANTED };

THREAD_LOCAL unsigned cold_depth;

static WIPED struct {
    uint32_t state;
    int saved_errno;
    uint64_t saved_mask;
    bool on_own_stack;
} cold;

int cold_enter(void) {
    if (cold_depth > 0)
        return (int)++cold_depth;
    uint64_t all = UINT64_MAX;
    uint64_t mask = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(all));
    cold_depth = 1; /* first, for a handler that runs because a sandbox refused the mask */
    BARRIER();
    uint32_t expected = FREE;
    if (!SWAP_IF(cold.state, expected, TAKEN))
        while (__atomic_exchange_n(&cold.state, WANTED, __ATOMIC_ACQUIRE) != FREE)
            SYS(futex, &cold.state, FUTEX_WAIT_PRIVATE, WANTED);
    cold.saved_mask = mask;
    cold.saved_errno = errno;
    return 1;
}

void cold_leave(const int *unused) {
    (void)unused;
    if (cold_depth > 1) {
        cold_depth--;
        return;
    }
    uint64_t mask = cold.saved_mask;
    errno = cold.saved_errno;
    if (__atomic_exchange_n(&cold.state, FREE, __ATOMIC_RELEASE) == WANTED)
        SYS(futex, &cold.state, FUTEX_WAKE_PRIVATE, 1);
    BARRIER();
    cold_depth = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

void cold_run(void (*function)(void *), void *argument) {
    static _Alignas(64) char stack[384 << 10];
    COLD_SCOPE();
    if (cold.on_own_stack) {
        function(argument);
        return;
    }
    cold.on_own_stack = true;
    cpu_call_on_stack(argument, function, stack + sizeof(stack));
    cold.on_own_stack = false;
}

void cold_drop_signal_of(int error) {
    if (error != -EPIPE && error != -EFBIG)
        return;
    uint64_t set = UINT64_C(1) << ((error == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
    SYS(rt_sigtimedwait, &set, NULL, &(struct timespec){0}, sizeof(set));
}
