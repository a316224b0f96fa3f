/* What a stop must leave as it is: a thread's stack, handlers and restartable sequences, and the process's descriptors.
 */
#include "host.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

static int has_unwound;

static void note_unwinding(const int *unused) {
    has_unwound = !*unused;
}

static void *write_until_cancelled(void *fd) {
    __attribute__((cleanup(note_unwinding), unused)) const int scope = 0;
    announce(&sleeper);
    CHECK(write((int)(long)fd, pattern, BYTES) > 0);
    pthread_testcancel();
    return NULL;
}

/* Built with -fexceptions, it needs the unwind tables of whatever the thread is in. */
static void cancelled(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pthread_t thread = start(write_until_cancelled, (void *)(long)ends[1]);
    await_sleep(&sleeper);
    await_end();
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED && has_unwound);
    puts("done");
}

static void *read_at_end(void *fd) {
    static char bytes[PIPE_BYTES];
    await_sleep(&sleeper);
    await_end();
    while (read((int)(long)fd, bytes, sizeof(bytes)) > 0)
        continue;
    return NULL;
}

/* The main stack has not grown to the page below its pointer. */
static void deep_in_stack(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pthread_t thread = start(read_at_end, (void *)(long)ends[0]);
    announce(&sleeper);
    long result = SYS_write;
    __asm__ volatile(
        "mov %%rsp, %%rbx; sub $0x100000, %%rsp; and $-4096, %%rsp; movb $0, (%%rsp); syscall; mov %%rbx, %%rsp"
        : "+a"(result)
        : "D"((long)ends[1]), "S"(pattern), "d"((long)BYTES)
        : "rbx", "rcx", "r11", "memory", "cc");
    CHECK(result == BYTES && close(ends[1]) == 0);
    join(thread);
    puts("done");
}

/* A lock lasts while any process has the file open. A high number is the last that a copy closes. */
static void *lock_file(void *unused) {
    while (dup(STDOUT_FILENO) < 900)
        continue;
    while (!is_over) {
        int fd = open("lock", O_RDWR | O_CREAT, 0600);
        CHECK(flock(fd, LOCK_EX | LOCK_NB) == 0);
        for (int i = 0; i < 20000; i++)
            opaque(0);
        close(fd);
    }
    return unused;
}

static void locking_file(void) {
    run_until_end(lock_file, 1);
}

static void *kept_by_handler;

FRAME void serve_in_handler(int number) {
    kept_by_handler = malloc((size_t)number);
    await_end();
}

/* As PostgreSQL's walwriter, which is forked in a handler and never leaves it. */
static void in_handler(void) {
    static char alternate[1 << 18];
    int flags = arguments[2] ? SA_ONSTACK : 0;
    CHECK(sigaltstack(&(stack_t){alternate, 0, sizeof(alternate)}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = serve_in_handler, .sa_flags = flags}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    puts("done");
}

static void in_chroot(void) {
    CHECK(chroot(arguments[2]) == 0 && chdir("/") == 0);
    await_end();
    puts("done");
}

/* It is the only thread that makes descriptors, so it knows which is the lowest. */
static void *use_lowest(void *unused) {
    int lowest = dup(STDOUT_FILENO);
    while (!is_over) {
        CHECK(close(lowest) == 0);
        for (int i = 0; i < 20000; i++)
            opaque(0);
        CHECK(dup(STDOUT_FILENO) == lowest);
    }
    return unused;
}

static void *idle(void *unused) {
    while (!is_over)
        usleep(50000);
    return unused;
}

static void *use_lowest_or_idle(void *way) {
    return (way ? idle : use_lowest)(NULL);
}

static void using_descriptors(void) {
    run_until_end(use_lowest_or_idle, 2);
}

/* The kernel's struct rseq. */
struct sequences {
    uint32_t cpu_at_start, cpu;
    uint64_t current, rest[2];
} __attribute__((aligned(32)));

static uint64_t counter, additions;

static int try_to_add(struct sequences *own) {
    __asm__ goto(
        ".pushsection .data\n.balign 32\n9: .long 0, 0\n.quad 1f, 2f - 1f, 3f\n.popsection\n"
        "lea 9b(%%rip), %%rax\n mov %%rax, %[current]\n"
        "1: mov %[counter], %%rdx\n mov $500, %%ecx\n 8: dec %%ecx\n jnz 8b\n inc %%rdx\n mov %%rdx, %[counter]\n"
        "2: jmp 4f\n .long 0x53053053\n 3: jmp %l[aborted]\n 4:\n"
        :
        : [current] "m"(own->current), [counter] "m"(counter)
        : "rax", "rcx", "rdx", "memory", "cc"
        : aborted);
    return 1;
aborted:
    return 0;
}

/* glibc must be told to leave the registration to the program. */
static void *add_per_cpu(void *unused) {
    static __thread struct sequences own;
    uint64_t done = 0;
    CHECK(syscall(SYS_rseq, &own, sizeof(own), 0, 0x53053053) == 0);
    while (!is_over)
        done += (uint64_t)try_to_add(&own);
    __atomic_add_fetch(&additions, done, __ATOMIC_RELAXED);
    return unused;
}

/* Two threads on one CPU add to one counter. */
static void restartable(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
    run_until_end(add_per_cpu, 2);
    CHECK(counter == additions);
}

static void *exec_soon(void *unused) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));
    int ready = poll(&input, 1, (int)(clock_ns(CLOCK_MONOTONIC) % 101));
    CHECK(ready >= 0);
    if (ready)
        exit(puts("done") < 0);
    execl(arguments[0], arguments[0], arguments[1], arguments[2], "again", NULL);
    CHECK(!"execl");
    return unused;
}

/* It runs itself again and again: alone, or from a thread that is not the first. */
static void executing(void) {
    if (!arguments[3])
        puts("ready");
    if (!strcmp(arguments[2], "alone"))
        exec_soon(NULL);
    start(idle, NULL);
    start(exec_soon, NULL);
    join(start(idle, NULL));
}

/* Sends its child a sample's signal at the instruction by which the child goes back to a timed wait after a stop. */
static void sample_at_restart(void) {
    char path[64], text[256] = "";
    int status = 0, child = fork();
    if (!child) {
        double kept = (double)opaque(3);
        CHECK(inline_call(SYS_poll, (long)&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 3600000, 0) == 1);
        exit(kept != 3);
    }
    snprintf(path, sizeof(path), "/proc/%d/syscall", child);
    for (int fd = open(path, O_RDONLY); strncmp(text, "7 ", 2) != 0; nap_ms(1))
        CHECK(pread(fd, text, sizeof(text) - 1, 0) > 0);
    struct user_regs_struct registers;
    CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0 &&
          wait(&status) == child);
    CHECK(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
    registers.rax = SYS_restart_syscall;
    registers.rip -= 2;
    CHECK(ptrace(PTRACE_SETREGS, child, 0, &registers) == 0);
    CHECK(syscall(SYS_rt_tgsigqueueinfo, child, child, 32, &(siginfo_t){.si_signo = 32, .si_code = SI_TIMER}) == 0);
    CHECK(ptrace(PTRACE_DETACH, child, 0, 0) == 0);
    await_end();
    CHECK(wait(&status) == child && status == 0);
    puts("done");
}

MAIN(CASE(cancelled), CASE(deep_in_stack), CASE(locking_file), CASE(in_handler), CASE(in_chroot),
     CASE(using_descriptors), CASE(restartable), CASE(executing), CASE(sample_at_restart))
