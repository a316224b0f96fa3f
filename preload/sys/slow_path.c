#include "preload/sys/slow_path.h"

#include "common/sys.h"
#include "preload/sys/cpu.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

enum { FREE, TAKEN, WANTED };

THREAD_LOCAL unsigned slow_path_depth;

static WIPED struct {
    uint32_t state;
    int saved_errno;
    uint64_t saved_mask;
    bool on_own_stack;
} lock;

int slow_path_lock(void) {
    if (slow_path_depth > 0)
        return (int)++slow_path_depth;
    uint64_t all = UINT64_MAX;
    uint64_t mask = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(all));
    slow_path_depth = 1; /* first, for a handler that runs because a sandbox refused the mask */
    BARRIER();
    uint32_t expected = FREE;
    if (!SWAP_IF(lock.state, expected, TAKEN))
        while (__atomic_exchange_n(&lock.state, WANTED, __ATOMIC_ACQUIRE) != FREE)
            SYS(futex, &lock.state, FUTEX_WAIT_PRIVATE, WANTED);
    lock.saved_mask = mask;
    lock.saved_errno = errno;
    return 1;
}

void slow_path_unlock(const int *unused) {
    (void)unused;
    if (slow_path_depth > 1) {
        slow_path_depth--;
        return;
    }
    uint64_t mask = lock.saved_mask;
    errno = lock.saved_errno;
    if (__atomic_exchange_n(&lock.state, FREE, __ATOMIC_RELEASE) == WANTED)
        SYS(futex, &lock.state, FUTEX_WAKE_PRIVATE, 1);
    BARRIER();
    slow_path_depth = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

void slow_path_run(void (*function)(void *), void *argument) {
    static _Alignas(64) char stack[384 << 10];
    SLOW_PATH_SCOPE();
    if (lock.on_own_stack) {
        function(argument);
        return;
    }
    lock.on_own_stack = true;
    cpu_call_on_stack(argument, function, stack + sizeof(stack));
    lock.on_own_stack = false;
}

void slow_path_drop_signal_of(int error) {
    if (error != -EPIPE && error != -EFBIG)
        return;
    uint64_t set = UINT64_C(1) << ((error == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
    SYS(rt_sigtimedwait, &set, NULL, &(struct timespec){0}, sizeof(set));
}
