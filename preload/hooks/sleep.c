/* Calls that wait for a time, a child or a signal, and the one that sends a signal. */
#include "preload/hooks/wrapper.h"
#include "preload/sys/clock.h"

/* A sleep's length, asked once it has been cut short. 0 if the same call would end at the right time. */
typedef uint64_t sleep_length(long a, long b, long c, long d);

static uint64_t length_of_timespec(long wanted, long left, long c, long d) {
    (void)c, (void)d;
    const struct timespec *time = (const struct timespec *)wanted;
    return wanted == left || time->tv_sec > INT32_MAX ? 0
                                                      : (uint64_t)time->tv_sec * SECOND_NS + (uint64_t)time->tv_nsec;
}

static uint64_t length_on_clock(long clock, long flags, long wanted, long left) {
    bool is_relative = !(int)flags && ((int)clock == CLOCK_REALTIME || (int)clock == CLOCK_MONOTONIC);
    return is_relative ? length_of_timespec(wanted, left, 0, 0) : 0;
}

static uint64_t length_in_us(long a, long b, long c, long d) {
    (void)b, (void)c, (void)d;
    return (uint64_t)(unsigned)a * 1000;
}

static uint64_t length_in_seconds(long a, long b, long c, long d) {
    return length_in_us(a, b, c, d) * 1000000;
}

static long nanosleep_itself(const struct timespec *time);

/* Returns false if a signal of the host's came first. */
static bool sleep_until(uint64_t end_ns) {
    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns;) {
        struct timespec left = clock_timespec(end_ns - now_ns);
        local.is_cut_short = false;
        if (nanosleep_itself(&left) != 0 && !wait_is_cut_short(WAIT_SLEEP, -1))
            return false;
    }
    return true;
}

/* A signal of ours must neither end a sleep nor make it longer. */
INLINE long sleep_call(const struct caller *caller, any_function *function, sleep_length *length, ANY_PARAMETERS) {
    WAIT_DECLARE();
    wait_begin(&wait, caller, WAIT_SLEEP, ON_NOTHING);
    uint64_t start_ns = process.recording ? clock_now_ns() : 0;
    for (;;) {
        local.is_cut_short = false;
        long result = function(ANY_ARGUMENTS);
        if (!wait_is_cut_short(WAIT_SLEEP, result))
            return result;
        uint64_t length_ns = length(a, b, c, d);
        if (length_ns)
            return sleep_until(start_ns + length_ns) ? 0 : result;
    }
}

#define SLEEPS(name, length)                                                                                           \
    ANY_WRAPPER(name) {                                                                                                \
        return sleep_call(CALLER(#name), ANY_REAL(name), length, ANY_ARGUMENTS);                                       \
    }

SLEEPS(nanosleep, length_of_timespec)
SLEEPS(clock_nanosleep, length_on_clock)
SLEEPS(usleep, length_in_us)
SLEEPS(sleep, length_in_seconds)
SLEEPS(thrd_sleep, length_of_timespec)

static long nanosleep_itself(const struct timespec *time) {
    return (int)ANY_REAL(nanosleep)((long)time, 0, 0, 0, 0, 0);
}

WAITS(wait, WAIT_CHILD)
WAITS(waitpid, WAIT_CHILD)
WAITS(waitid, WAIT_CHILD)
WAITS(wait3, WAIT_CHILD)
WAITS(wait4, WAIT_CHILD)
WAITS(pclose, WAIT_CHILD)

WAITS(pause, WAIT_SIGNAL)
WAITS(sigwait, WAIT_SIGNAL)
WAITS(sigwaitinfo, WAIT_SIGNAL)
WAITS(sigtimedwait, WAIT_SIGNAL)

ANY_WRAPPER(kill) {
    if ((int)a > 0 && (int)a < FIRST_OBJECT_CHANNEL && (int)a != process.pid && (int)b)
        wait_signal_channel(CALLER("kill"), (uint32_t)a);
    return ANY_REAL(kill)(ANY_ARGUMENTS);
}
