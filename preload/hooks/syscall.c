/* `syscall`, through which C++ futures and atomics and Rust's locks reach futexes. */
#include "preload/hooks/mmap.h"
#include "preload/hooks/wait.h"
#include "preload/life/finish.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

REAL_DECLARE(syscall);

static OUT_OF_LINE long futex(const struct caller *caller, ANY_PARAMETERS) {
    WAIT_DECLARE();
    switch ((int)b & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_LOCK_PI:
        wait_begin(&wait, caller, WAIT_FUTEX, (const void *)a, 0);
        break;
    case FUTEX_UNLOCK_PI:
        wait_signal(caller, (const void *)a, false);
        break;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        wait_signal(caller, (const void *)a, (int)c != 1);
        break;
    default:
        wait_signal(caller, (const void *)a, true);
    }
    long result = REAL(syscall)(SYS_futex, ANY_ARGUMENTS);
    wait.outcome = result >= 0 ? WAIT_DONE : errno == ETIMEDOUT ? WAIT_TIMED_OUT : WAIT_ABANDONED;
    return result;
}

/* The seventh argument is on the stack, or junk that is there to be read. */
EXPORT long wrap_syscall(long number, ANY_PARAMETERS) __asm__("syscall");
long wrap_syscall(long number, ANY_PARAMETERS) {
    if (number == SYS_futex)
        return futex(CALLER("futex"), ANY_ARGUMENTS);
    if (mmap_is_syscall(number))
        return mmap_syscall(CALLER("syscall"), number, ANY_ARGUMENTS);
    if (number == SYS_exit_group)
        finish_image(ENDING_EXIT, (int)a & 0xff);
    WAIT_DECLARE();
    if (number == SYS_epoll_pwait || number == SYS_io_uring_enter || number == SYS_io_getevents)
        wait_begin(&wait, CALLER("syscall"), WAIT_POLL, NULL, 0);
    return REAL(syscall)(number, ANY_ARGUMENTS);
}
