/* Calls that wait for a time, a child or a signal, and the one that sends a signal. */
#include "preload/hooks/wrapper.h"

WAITS(nanosleep, WAIT_SLEEP)
WAITS(clock_nanosleep, WAIT_SLEEP)
WAITS(usleep, WAIT_SLEEP)
WAITS(sleep, WAIT_SLEEP)
WAITS(thrd_sleep, WAIT_SLEEP)

WAITS(wait, WAIT_CHILD)
WAITS(waitpid, WAIT_CHILD)
WAITS(waitid, WAIT_CHILD)
WAITS(wait3, WAIT_CHILD)
WAITS(wait4, WAIT_CHILD)
WAITS(pclose, WAIT_CHILD)

WAITS(pause, WAIT_SIGNAL)
WAITS(sigsuspend, WAIT_SIGNAL)
WAITS(sigwait, WAIT_SIGNAL)
WAITS(sigwaitinfo, WAIT_SIGNAL)
WAITS(sigtimedwait, WAIT_SIGNAL)

ANY_WRAPPER(kill) {
    if ((int)a > 0 && (int)a < FIRST_OBJECT_CHANNEL && (int)a != process.pid && (int)b)
        wait_signal_channel(CALLER("kill"), (uint32_t)a);
    return ANY_REAL(kill)(ANY_ARGUMENTS);
}
