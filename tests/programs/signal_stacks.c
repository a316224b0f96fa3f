/* Hosts that have little stack to spare, or that care where their handlers run. */
#include "sleepers.h"

#include <execinfo.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#define AUTODISARM ((int)(1U << 31))

/* The least that the kernel accepts. */
#ifdef __x86_64__
enum { TINY_BYTES = 2048 };
#else
enum { TINY_BYTES = 5120 };
#endif

enum { GUARD_BYTES = 65536, ROOMY_BYTES = 65536 };

static stack_t guarded(size_t size) {
    char *area = mmap(NULL, GUARD_BYTES + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area, GUARD_BYTES, PROT_NONE) == 0);
    return (stack_t){.ss_sp = area + GUARD_BYTES, .ss_size = size};
}

static bool is_in(const stack_t *stack, const void *address) {
    return (size_t)((const char *)address - (const char *)stack->ss_sp) < stack->ss_size;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGWINCH);
    CHECK(sigaction(number, &action, NULL) == 0);
}

static int arrived;

/* With no call, which could be what runs out of stack. */
FRAME void compute(void) {
    volatile char scratch[2048];
    __atomic_store_n(&arrived, 1, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < 150000000; i++)
        scratch[i % sizeof(scratch)] = (char)i;
}

/* Too small for any signal's frame, but never used. What lies below it must stay as it is. */
static struct { char neighbour[16384], stack[TINY_BYTES]; } tiny;

static void set_tiny_stack(void) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = tiny.stack, .ss_size = sizeof(tiny.stack)}, NULL) == 0);
}

FRAME void unused_tiny_stack(void) {
    static const char zeros[sizeof(tiny)];
    set_tiny_stack();
    compute();
    CHECK(!memcmp(&tiny, zeros, sizeof(tiny)));
}

FRAME void dies_beside_tiny_stack(void) {
    set_tiny_stack();
    keep(malloc(40));
    raise(SIGTERM);
}

static void run_on_small_fiber(void (*function)(void)) {
    ucontext_t scheduler;
    ucontext_t fiber;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = guarded(4096);
    fiber.uc_link = &scheduler;
    makecontext(&fiber, function, 0);
    swapcontext(&scheduler, &fiber);
}

FRAME void small_fiber(void) {
    run_on_small_fiber(compute);
}

FRAME void compute_for_ever(void) {
    for (;;)
        compute();
}

FRAME void *stay_on_small_fiber(void *unused) {
    run_on_small_fiber(compute_for_ever);
    return unused;
}

FRAME void exit_beside_small_fiber(void) {
    start(stay_on_small_fiber, NULL);
    while (!__atomic_load_n(&arrived, __ATOMIC_SEQ_CST))
        nap_ms(1);
}

FRAME void compute_in_handler(int number, siginfo_t *info, void *context) {
    (void)number, (void)info, (void)context;
    compute();
}

static size_t frame_bytes;

FRAME void measure_frame(int number, siginfo_t *info, void *context) {
    const stack_t *stack = &((ucontext_t *)context)->uc_stack;
    (void)number, (void)info;
    frame_bytes = (size_t)((char *)stack->ss_sp + stack->ss_size - (char *)__builtin_frame_address(0));
}

/* There is room for one signal's frame and the handler, and not for a second frame. */
FRAME void busy_handler(void) {
    stack_t stack = guarded(ROOMY_BYTES);
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle(SIGUSR1, measure_frame, SA_ONSTACK);
    raise(SIGUSR1);
    stack = guarded(frame_bytes + 2048 + 512);
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle(SIGUSR1, compute_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
}

static stack_t own_stack;

static void describe(const char *when, const stack_t *stack) {
    printf("%s: %s, %zu bytes, flags %x\n", when,
           stack->ss_sp == own_stack.ss_sp ? "own"
           : stack->ss_sp                  ? "other"
                                           : "none",
           stack->ss_size, (unsigned)stack->ss_flags);
}

static void describe_current(const char *when) {
    stack_t stack;
    stack_t raw;
    CHECK(sigaltstack(NULL, &stack) == 0 && syscall(SYS_sigaltstack, NULL, &raw) == 0 && raw.ss_sp == stack.ss_sp);
    describe(when, &stack);
}

static const char *main_frame;

FRAME void look_around(int number, siginfo_t *info, void *context) {
    static void *frames[32];
    sigset_t blocked;
    const char *here = __builtin_frame_address(0);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("signal %d (%d) on %s, its context too: %d; blocks itself %d, its mask %d, others %d\n", number,
           info->si_signo,
           is_in(&own_stack, here)                     ? "its own stack"
           : (size_t)(main_frame - here) < ROOMY_BYTES ? "the thread's"
                                                       : "a stranger's",
           (size_t)((const char *)context - here) < ROOMY_BYTES, sigismember(&blocked, number),
           sigismember(&blocked, SIGWINCH), sigismember(&blocked, SIGURG));
    describe("context", &((ucontext_t *)context)->uc_stack);
    describe_current("in handler");
    printf("setting it: %d\n", sigaltstack(&own_stack, NULL) ? errno : 0);
    bool reaches_main = false;
    for (int count = backtrace(frames, COUNT(frames)); count-- > 0;)
        reaches_main |= frames[count] == ((void *const *)main_frame)[1];
    CHECK(reaches_main);
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

static void print_action(int number) {
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0);
    printf("action: %d %x %lx\n", action.sa_sigaction == look_around, (unsigned)action.sa_flags,
           action.sa_mask.__val[0]);
}

/* Prints all that a handler can tell of its stack. */
FRAME void where_handlers_run(void) {
    void *first;
    backtrace(&first, 1);
    main_frame = __builtin_frame_address(0);
    own_stack = guarded(ROOMY_BYTES);
    describe_current("at first");
    CHECK(sigaltstack(&(stack_t){.ss_sp = own_stack.ss_sp, .ss_size = 8}, NULL) == -1 && errno == ENOMEM);
    handle(SIGUSR1, look_around, SA_ONSTACK);
    handle(SIGUSR2, look_around, SA_ONSTACK | SA_NODEFER);
    print_action(SIGUSR1);
    const int flags[] = {SS_DISABLE, 0};
    for (size_t i = 0; i < COUNT(flags); i++) {
        CHECK(sigaltstack(&(stack_t){own_stack.ss_sp, flags[i], own_stack.ss_size}, NULL) == 0);
        raise(SIGUSR1);
        describe_current("afterwards");
    }
    if (fork() == 0) {
        handle(SIGUSR2, look_around, SA_ONSTACK);
        raise(SIGUSR2);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    const int more_flags[] = {0, SA_ONSTACK | SA_RESETHAND};
    for (size_t i = 0; i < COUNT(more_flags); i++) {
        handle(SIGUSR2, look_around, more_flags[i]);
        raise(SIGUSR2);
        print_action(SIGUSR2);
    }
    void *raw[4];
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, raw, 8) == 0 && raw[0] == (void *)look_around);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR2, raw, NULL, 8) == 0);
    raise(SIGUSR2);
    printf("%d\n", (void *)signal(SIGUSR1, SIG_DFL) == (void *)look_around);
}

FRAME void disarms(void) {
    void *first;
    backtrace(&first, 1);
    main_frame = __builtin_frame_address(0);
    own_stack = guarded(ROOMY_BYTES);
    CHECK(sigaltstack(&(stack_t){own_stack.ss_sp, AUTODISARM, own_stack.ss_size}, NULL) == 0);
    handle(SIGUSR2, look_around, SA_ONSTACK);
    raise(SIGUSR2);
    describe_current("afterwards");
}

static volatile long handled;

FRAME void use_registers(int number, siginfo_t *info, void *context) {
    volatile double sum = number;
    (void)info, (void)context;
    for (int i = 0; i < 20000; i++)
        sum = sum * 0.5 + i;
    CHECK(is_in(&own_stack, (const void *)&sum));
    handled++;
}

/* Its signals and the library's come in any order, and the sum lives in a register that each frame must bring back. */
FRAME void signal_storm(void) {
    own_stack = guarded(ROOMY_BYTES);
    CHECK(sigaltstack(&own_stack, NULL) == 0);
    handle(SIGALRM, use_registers, SA_ONSTACK);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    double sum = 0;
    long count = 0;
    for (; handled < 300; count++)
        sum += 2;
    CHECK(sum == 2 * (double)count);
}

static ucontext_t worker, preempted, task;

static void preempt(int number) {
    (void)number;
    swapcontext(&preempted, &worker);
}

static void run_task(void) {
    raise(SIGUSR1);
    burn_ms(100);
    setcontext(&worker);
}

static void *resume(void *context) {
    swapcontext(&worker, context);
    return NULL;
}

/* As a preemptive scheduler of fibers does: the signal returns on another thread, after the first has gone. */
FRAME void handler_changes_thread(void) {
    signal(SIGUSR1, preempt);
    CHECK(getcontext(&task) == 0);
    task.uc_stack = guarded(ROOMY_BYTES);
    makecontext(&task, run_task, 0);
    join(start(resume, &task));
    resume(&preempted);
}

static sigjmp_buf escape;
void checked_jump(sigjmp_buf, int) __asm__("__longjmp_chk");

FRAME void jump_out(int number, siginfo_t *info, void *context) {
    (void)info, (void)context;
    checked_jump(escape, number);
}

FRAME long recurse(long depth) {
    volatile char frame[1000] = {0};
    return opaque(1) ? recurse(depth + 1) + frame[0] : 0;
}

FRAME void overflow_twice(void) {
    static int overflows;
    sigsetjmp(escape, 1);
    if (overflows++ < 2)
        recurse(0);
    puts("survived");
}

/* The alternate stack lies above the frame that the handler jumps to. */
FRAME void survives_overflow(void) {
    char stack[ROOMY_BYTES];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL) == 0);
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    overflow_twice();
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

FRAME void overflows_with_no_stack(void) {
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    overflow_twice();
}

static void print_blocked(void *unused) {
    sigset_t blocked;
    (void)unused;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("blocked: %d %d\n", sigismember(&blocked, SIGUSR1), sigismember(&blocked, SIGTERM));
}

FRAME void *await_cancel(void *tid) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    sigprocmask(SIG_BLOCK, &one, NULL);
    pthread_cleanup_push(print_blocked, NULL);
    announce(tid);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

/* Twice, since glibc sets its handler at the first. */
FRAME void cancels(void) {
    static int tid;
    for (int i = 0; i < 2; i++) {
        pthread_t thread = start(await_cancel, &tid);
        await_sleep(&tid);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
}

static void *do_nothing(void *unused) {
    return unused;
}

static int count_mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int byte; (byte = getc(maps)) != EOF;)
        count += byte == '\n';
    fclose(maps);
    return count;
}

FRAME void threads_come_and_go(void) {
    int before = count_mappings();
    for (int i = 0; i < 500; i++)
        join(start(do_nothing, NULL));
    CHECK(count_mappings() < before + 100);
}

static void print_mask(int number, siginfo_t *info, void *context) {
    (void)number, (void)info, (void)context;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("%d%d%d ", sigismember(&blocked, SIGHUP), sigismember(&blocked, SIGUSR2), sigismember(&blocked, SIGWINCH));
}

/* SIGHUP is blocked outside the waits, and SIGUSR2 within them. */
FRAME void waits_with_a_mask(void) {
    sigset_t outside, within;
    struct epoll_event event;
    sigemptyset(&outside), sigaddset(&outside, SIGHUP), sigaddset(&outside, SIGUSR1);
    sigemptyset(&within), sigaddset(&within, SIGUSR2);
    handle(SIGUSR1, print_mask, SA_ONSTACK);
    handle(SIGALRM, print_mask, SA_ONSTACK);
    sigprocmask(SIG_BLOCK, &outside, NULL);
    CHECK(raise(SIGUSR1) == 0 && sigsuspend(&within) == -1);
    CHECK(raise(SIGUSR1) == 0 && ppoll(NULL, 0, NULL, &within) == -1);
    CHECK(raise(SIGUSR1) == 0 && pselect(0, NULL, NULL, NULL, NULL, &within) == -1);
    CHECK(raise(SIGUSR1) == 0 && epoll_pwait(epoll_create1(0), &event, 1, -1, &within) == -1);
    CHECK(raise(SIGUSR1) == 0 && syscall(SYS_epoll_pwait, epoll_create1(0), &event, 1, -1, &within, 8) == -1);
    raise(SIGALRM);
}

MAIN(CASE(unused_tiny_stack), CASE(dies_beside_tiny_stack), CASE(small_fiber), CASE(exit_beside_small_fiber),
     CASE(busy_handler), CASE(where_handlers_run), CASE(disarms), CASE(signal_storm), CASE(survives_overflow),
     CASE(overflows_with_no_stack), CASE(cancels), CASE(waits_with_a_mask), CASE(handler_changes_thread),
     CASE(threads_come_and_go))
