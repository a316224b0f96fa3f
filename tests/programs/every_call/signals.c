/* Handlers, waits for signals, interrupted sleeps and jumps. */
#include "rows.h"

#include <setjmp.h>
#include <sys/time.h>
#include <threads.h>

sighandler_t bsd_signal(int, sighandler_t);

/* The signal comes again and again, until the period is set to 0. */
static void interrupt(long period_us) {
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL) == 0);
}

FRAME void signals(void) {
    static char stack[PAGE];
    const struct timespec hour = {3600, 0};
    struct timespec left;
    struct sigaction old;
    siginfo_t info;
    stack_t old_stack;
    sigjmp_buf landing;
#define SETS(call)                                                                                                     \
    IS(1, call(SIGUSR2, on_signal) == SIG_DFL && !sigaction(SIGUSR2, NULL, &old) &&                                    \
              (out.number = old.sa_flags, call(SIGUSR2, SIG_DFL) == on_signal))
    SETS(signal);
    SETS(bsd_signal);
    SETS(ssignal);
    SETS(sysv_signal);
    SETS(__sysv_signal);
    SETS(sigset);
    IS(1, !sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, &old) && old.sa_handler == SIG_DFL);
    FAILS(EINVAL, sigaction(SIGKILL, &old, NULL));
    IS(SS_DISABLE, (sigaltstack(&(stack_t){stack, 0, sizeof(stack)}, &old_stack), old_stack.ss_flags));
    IS(1, !sigaltstack(NULL, &old_stack) && old_stack.ss_sp == stack);
    FAILS(EFAULT, sigaltstack((const stack_t *)8, NULL));
    IS(SIGALRM, (kill(getpid(), SIGALRM), caught));
    FAILS(EINTR, sigsuspend(unblocking()));
    IS(0, (unblocking(), sigwait(&first_signal, &out.number)));
    IS(SIGUSR1, (unblocking(), sigwaitinfo(&first_signal, &info), info.si_signo));
    IS(SIGUSR1, (unblocking(), info.si_signo = 0, sigtimedwait(&first_signal, &info, &hour), info.si_signo));
    FAILS(EAGAIN, sigtimedwait(&first_signal, &info, &instant));
    IS(0, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &hour, NULL));
    IS(EINVAL, clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &instant, NULL));
#define LEAVES_TIME(result, call)                                                                                      \
    IS(1, (left.tv_sec = 0, interrupt(2000), (call) == (result) && left.tv_sec > 3000)), interrupt(0)
    LEAVES_TIME(-1, nanosleep(&hour, &left));
    LEAVES_TIME(EINTR, clock_nanosleep(CLOCK_MONOTONIC, 0, &hour, &left));
    LEAVES_TIME(-1, thrd_sleep(&hour, &left));
    LEAVES_TIME(0, !(left.tv_sec = sleep(3600)));
    LEAVES_TIME(-1, (left = hour, pause()));
#define JUMPS(call)                                                                                                    \
    switch (sigsetjmp(landing, 1)) {                                                                                   \
    case 0:                                                                                                            \
        call(landing, 5);                                                                                              \
    case 5:                                                                                                            \
        IS(5, 5);                                                                                                      \
        break;                                                                                                         \
    default:                                                                                                           \
        abort();                                                                                                       \
    }
    JUMPS(longjmp)
    JUMPS(_longjmp)
    JUMPS(siglongjmp)
    JUMPS(checked_longjmp)
}

MAIN(CASE(signals))
