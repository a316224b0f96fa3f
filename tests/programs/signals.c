/* Hosts with their own ideas about signals. */
#include "sleepers.h"

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

static volatile sig_atomic_t handled;

static void count_signal(int number) {
    (void)number;
    handled++;
}

static void print_dispositions(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        int result = sigaction(number, NULL, &action);
        const char *kind = action.sa_handler == SIG_DFL ? "default" : action.sa_handler == SIG_IGN ? "ignore" : "own";
        int flags = action.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER);
        printf("%d: %d %s %x %d\n", number, result, kind, flags, sigismember(&blocked, number));
    }
}

FRAME void dispositions(void) {
    stack_t stack;
    keep(malloc(1));
    print_dispositions();
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    CHECK(signal(SIGINT, count_signal) == SIG_DFL);
    CHECK(signal(SIGINT, SIG_DFL) == count_signal);
    CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL);
    CHECK(sysv_signal(SIGHUP, count_signal) == SIG_DFL);
    print_dispositions();
}

FRAME void afterwards(void) {
    keep(malloc(40));
    usleep(10000);
}

/* An ignored signal stays ignored across exec. */
FRAME void ignores_term(void) {
    signal(SIGTERM, SIG_IGN);
    raise(SIGTERM);
    afterwards();
    CHECK(system("kill -TERM $$") == 0);
}

FRAME void collects_term(void) {
    sigset_t term;
    int number;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    CHECK(sigwait(&term, &number) == 0 && number == SIGTERM);
    afterwards();
}

static void die_by_default(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

FRAME void handles_then_dies(void) {
    signal(SIGTERM, die_by_default);
    afterwards();
    raise(SIGTERM);
}

/* Signals that are ignored by default must not start to interrupt calls. */
FRAME void no_new_interruptions(void) {
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 10; i++) {
            kill(getppid(), i % 2 ? SIGWINCH : SIGURG);
            nap_ms(1);
        }
        _exit(0);
    }
    for (int i = 0; i < 50; i++) {
        burn_ms(2);
        CHECK(poll(NULL, 0, 1) == 0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

static int pipe_fds[2];

FRAME void wrapped_calls_in_handler(int number) {
    int saved = errno;
    char byte = (char)number;
    CHECK(write(pipe_fds[1], &byte, 1) == 1 && read(pipe_fds[0], &byte, 1) == 1);
    if (++handled % 16 == 0)
        poll(NULL, 0, 1);
    errno = saved;
}

FRAME void interrupted_work(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    free(keep(malloc(16)));
    pthread_mutex_unlock(&mutex);
}

static void set_timer(long microseconds, long again) {
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, again}, {0, microseconds}}, NULL) == 0);
}

/* Prints how many blocks it allocated. */
FRAME void handler_interrupts_wrappers(void) {
    static char alternate[32768];
    CHECK(pipe(pipe_fds) == 0 && sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wrapped_calls_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    set_timer(200, 200);
    long count = 0;
    for (; handled < 300; count++) {
        interrupted_work();
        if (count % 5000 == 0)
            usleep(300);
    }
    set_timer(0, 0);
    afterwards();
    printf("%ld\n", count);
}

/* The traditional SIGSTKSZ, above a guard page, for the host's handler and then for libprof's. */
FRAME void small_alternate_stack(void) {
    enum { GUARD = 65536, SIZE = 8192 };
    char *area = mmap(NULL, GUARD + SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(area + GUARD, SIZE, PROT_READ | PROT_WRITE) == 0 && pipe(pipe_fds) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = area + GUARD, .ss_size = SIZE}, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wrapped_calls_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    wrapped_calls_in_handler(0); /* binds its calls, which takes much stack */
    for (int i = 0; i < 16; i++)
        raise(SIGALRM);
    afterwards();
    raise(SIGTERM);
}

static void fork_in_handler(int number) {
    int status;
    pid_t child = _Fork();
    if (child == 0)
        _exit(number);
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == number);
    handled++;
}

/* Prints how many blocks it allocated. */
FRAME void handler_forks(void) {
    long count = 0;
    signal(SIGALRM, fork_in_handler);
    for (int i = 0; i < 10; i++) {
        for (set_timer(300, 0); handled == i; count++)
            interrupted_work();
    }
    printf("%ld\n", count);
}

static sigjmp_buf escape;

static void jump_out(int number) {
    siglongjmp(escape, number);
}

FRAME void abandoned_wait(void) {
    set_timer(5000, 0);
    sleep(100);
}

/* Prints how long the waits can have taken. */
FRAME void jumps_out_of_waits(void) {
    static int jumps;
    static int64_t began;
    signal(SIGALRM, jump_out);
    began = clock_ns(CLOCK_MONOTONIC);
    sigsetjmp(escape, 1);
    if (jumps++ < 20)
        abandoned_wait();
    printf("%lld\n", (long long)(clock_ns(CLOCK_MONOTONIC) - began));
    burn_ms(100);
    afterwards();
}

/* Its handler must get its own timer's signals, and no others. */
FRAME void uses_sigprof(void) {
    signal(SIGPROF, count_signal);
    burn_ms(100);
    CHECK(handled == 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL) == 0);
    /* The timer's own clock goes by ticks, which on a busy machine are far from the time that was used. */
    const clockid_t by_ticks = -8;
    int64_t start_ns = clock_ns(by_ticks);
    burn_ms(400);
    int64_t due = (clock_ns(by_ticks) - start_ns) / 20000000;
    CHECK(handled >= due / 4 && handled <= due + 5);
}

MAIN(CASE(dispositions), CASE(ignores_term), CASE(collects_term), CASE(handles_then_dies), CASE(no_new_interruptions),
     CASE(handler_interrupts_wrappers), CASE(small_alternate_stack), CASE(handler_forks), CASE(jumps_out_of_waits),
     CASE(uses_sigprof))
