/* Programs that would notice being stopped by a scan or an attach. Each prints "ready", checks every result until its
 * input ends, and then prints "done". */
#include "sleepers.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { BYTES = 1 << 20, PIPE_BYTES = 1 << 16, PERIOD = 251 };

static volatile int is_over;
static char pattern[BYTES];

static void await_end(void) {
    char letter;
    puts("ready");
    while (read(STDIN_FILENO, &letter, 1) > 0)
        continue;
    is_over = 1;
}

static void run_until_end(void *(*function)(void *), size_t count) {
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++)
        threads[i] = start(function, (void *)i);
    await_end();
    while (count)
        join(threads[--count]);
    puts("done");
}

/* As Go, liburing and libaio make them. The compiler relies on the argument registers being kept. */
static long inline_call(long number, long a, long b, long c, long d) {
    register long fourth __asm__("r10") = d;
    long result = number, first = a, second = b, third = c;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(first), "+S"(second), "+d"(third), "+r"(fourth)
                     :
                     : "rcx", "r11", "memory");
    CHECK(first == a && second == b && third == c && fourth == d);
    return result;
}

static void limit_time(int fd, int option, long ms) {
    CHECK(setsockopt(fd, SOL_SOCKET, option, &(struct timeval){ms / 1000, ms % 1000 * 1000}, sizeof(struct timeval)) ==
          0);
}

static int listen_on_loopback(struct sockaddr_in *address) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    *address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(fd, (void *)address, sizeof(*address)) == 0 && listen(fd, 1) == 0);
    CHECK(getsockname(fd, (void *)address, &(socklen_t){sizeof(*address)}) == 0);
    return fd;
}

static void connect_pair(int is_tcp, int pair[2]) {
    struct sockaddr_in address;
    int server = is_tcp ? listen_on_loopback(&address) : -1;
    CHECK(is_tcp || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    if (is_tcp) {
        pair[1] = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(pair[1], (void *)&address, sizeof(address)) == 0);
        pair[0] = accept(server, NULL, NULL);
    }
    CHECK(setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){is_tcp ? 2 * PIPE_BYTES : PIPE_BYTES / 4}, sizeof(int)) ==
          0);
}

/* Slowly, and in halves that each wait for all their bytes. */
static void *drain(void *fd) {
    char *half = malloc(BYTES / 2);
    struct iovec parts[] = {{half, 1000}, {half + 1000, BYTES / 4}, {half + 1000 + BYTES / 4, BYTES / 4 - 1000}};
    for (size_t at = 0;; at = (at + BYTES / 2) % BYTES) {
        ssize_t size =
            recvmsg((int)(long)fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT(parts)}, MSG_WAITALL);
        if (!size)
            break;
        CHECK(size == BYTES / 2 && !memcmp(half, pattern + at, BYTES / 2));
        CHECK(inline_call(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 5000000}, 0, 0, 0) == 0);
    }
    free(half);
    return NULL;
}

static void splice_all(int fd, const int through[2]) {
    for (size_t at = 0; at < BYTES; at += PIPE_BYTES) {
        CHECK(write(through[1], pattern + at, PIPE_BYTES) == PIPE_BYTES);
        CHECK(splice(through[0], NULL, fd, NULL, BYTES, 0) == PIPE_BYTES);
    }
}

static void *send_all(void *way) {
    int pair[2], through[2], file = memfd_create("pattern", 0);
    CHECK(pipe(through) == 0 && write(file, pattern, BYTES) == BYTES);
    connect_pair((size_t)way == 3, pair);
    if ((size_t)way == 3)
        limit_time(pair[1], SO_SNDTIMEO, 3600000);
    pthread_t reader = start(drain, (void *)(long)pair[0]);
    while (!is_over) {
        off_t offset = 0;
        if ((size_t)way == 0)
            CHECK(sendfile(pair[1], file, &offset, 2UL * BYTES) == BYTES && offset == BYTES);
        else if ((size_t)way == 1)
            splice_all(pair[1], through);
        else
            CHECK(inline_call(SYS_write, pair[1], (long)pattern, BYTES, 0) == BYTES);
    }
    close(pair[1]);
    return join(reader);
}

static void sending(void) {
    for (size_t i = 0; i < BYTES; i++)
        pattern[i] = (char)(i % PERIOD);
    run_until_end(send_all, 4);
}

/* These calls never sleep, but look for signals as they go. */
static void *generate(void *unused) {
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
    while (!is_over) {
        CHECK(getrandom(pattern, BYTES, 0) == BYTES && read(random, pattern, BYTES) == BYTES);
        CHECK(read(zero, pattern, BYTES) == BYTES && !pattern[0] && !memcmp(pattern, pattern + 1, BYTES - 1));
    }
    return unused;
}

static void generating(void) {
    run_until_end(generate, 1);
}

static int timed_socket(int fd, long ms) {
    limit_time(fd, SO_RCVTIMEO, ms);
    return fd;
}

/* Where io_uring is turned off, the wait is an ordinary one. */
static int wait_on_ring(const struct timespec *time) {
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)time};
    struct io_uring_params ring = {0};
    long fd = syscall(SYS_io_uring_setup, 1, &ring);
    if (fd < 0 || !(ring.features & IORING_FEAT_EXT_ARG))
        return nanosleep(time, NULL) == 0;
    return syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &wait, sizeof(wait)) <
               0 &&
           errno == ETIME;
}

static void *time_out(void *way) {
    long ms = number_argument(0);
    const struct timespec time = to_timespec(ms * 1000000);
    struct epoll_event event;
    struct sockaddr_in address;
    sigset_t none;
    int pair[2], set = (size_t)way == 2 ? semget(IPC_PRIVATE, 1, 0600) : -1;
    CHECK(sigemptyset(&none) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    CHECK((size_t)way != 0 || inline_call(SYS_epoll_wait, epoll_create1(0), (long)&event, 1, ms) == 0);
    CHECK((size_t)way != 1 || (sigtimedwait(&none, NULL, &time) < 0 && errno == EAGAIN));
    CHECK((size_t)way != 2 || (semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &time) < 0 && errno == EAGAIN));
    CHECK((size_t)way != 3 || (recv(timed_socket(pair[0], ms), &event, 1, 0) < 0 && errno == EAGAIN));
    CHECK((size_t)way != 4 ||
          (accept(timed_socket(listen_on_loopback(&address), ms), NULL, NULL) < 0 && errno == EAGAIN));
    CHECK((size_t)way != 5 ||
          (send(pair[1], "x", 1, 0) == 1 && recv(timed_socket(pair[0], ms), &event, 2, MSG_WAITALL) == 1));
    CHECK((size_t)way != 6 || wait_on_ring(&time));
    CHECK((size_t)way != 7 || inline_call(SYS_poll, 0, 0, ms, 0) == 0);
    int64_t waited_ms = (clock_ns(CLOCK_MONOTONIC) - start_ns) / 1000000;
    CHECK(waited_ms >= ms - 10); /* a socket's timeout is in ticks */
    semctl(set, 0, IPC_RMID);
    return (void *)waited_ms;
}

/* It does not wait for its input, and prints how long each call took. */
static void timing_out(void) {
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start(time_out, (void *)i);
    puts("ready");
    for (size_t i = 0; i < COUNT(threads); i++)
        printf("%ld\n", (long)join(threads[i]));
}

static void waiting_an_hour(void) {
    struct epoll_event event;
    int fd = epoll_create1(0);
    CHECK(epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN, {0}}) == 0);
    puts("ready");
    CHECK(epoll_wait(fd, &event, 1, 3600000) == 1);
    puts("done");
}

static int sleeper, has_unwound;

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

static ssize_t bytes_before_reset;

static void *read_until_reset(void *fd) {
    announce(&sleeper);
    CHECK(recv((int)(long)fd, pattern, 3, MSG_WAITALL) == bytes_before_reset);
    CHECK(recv((int)(long)fd, pattern, 3, MSG_WAITALL) < 0 && errno == ECONNRESET);
    return NULL;
}

/* The error that ends a call with a short count is the next call's. */
static void reset_after(ssize_t more_bytes) {
    int pair[2];
    connect_pair(1, pair);
    bytes_before_reset = 1 + more_bytes;
    CHECK(write(pair[1], "x", 1) == 1 && poll(&(struct pollfd){pair[0], POLLIN, 0}, 1, -1) == 1);
    pthread_t thread = start(read_until_reset, (void *)(long)pair[0]);
    await_sleep(&sleeper);
    await_end();
    CHECK(setsockopt(pair[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) == 0);
    CHECK(setsockopt(pair[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    CHECK(write(pair[1], "y", (size_t)more_bytes) == more_bytes && close(pair[1]) == 0);
    join(thread);
    puts("done");
}

static void reset(void) {
    reset_after(0);
}

static void reset_after_data(void) {
    reset_after(1);
}

static void *write_until_shut_down(void *fd) {
    const struct iovec parts[] = {{pattern, BYTES}, {pattern, BYTES}, {pattern, BYTES}, {pattern, BYTES}};
    announce(&sleeper);
    ssize_t size = writev((int)(long)fd, parts, COUNT(parts));
    CHECK(size > 0 && size < 4L * BYTES);
    return NULL;
}

/* Neither write raises SIGPIPE, since each has got some way. */
static void shut_down(void) {
    int pairs[2][2];
    pthread_t threads[2];
    for (int is_tcp = 0; is_tcp < 2; is_tcp++) {
        connect_pair(is_tcp, pairs[is_tcp]);
        threads[is_tcp] = start(write_until_shut_down, (void *)(long)pairs[is_tcp][1]);
        await_sleep(&sleeper);
    }
    await_end();
    CHECK(shutdown(pairs[0][0], SHUT_RD) == 0 && shutdown(pairs[1][1], SHUT_WR) == 0);
    join(threads[0]);
    join(threads[1]);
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

static void *receive_two(void *fd) {
    announce(&sleeper);
    CHECK(recv((int)(long)fd, pattern, BYTES, 0) == 2);
    return NULL;
}

static void fragile(void) {
    int pair[2];
    connect_pair(0, pair);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int)) == 0 && send(pair[1], "1", 1, 0) == 1);
    pthread_t thread = start(receive_two, (void *)(long)pair[0]);
    await_sleep(&sleeper);
    await_end();
    CHECK(send(pair[1], "2", 1, 0) == 1);
    join(thread);
    puts("done");
}

enum { BATCH = 500 };

static int datagrams[2];

/* The sender's batches are too large for the socket, and the receiver's span several of those and a pause. */
static void *pass_batches(void *is_sender) {
    static uint32_t numbers[2][2 * BATCH];
    static struct iovec parts[2][2 * BATCH];
    static struct mmsghdr messages[2][2 * BATCH];
    size_t side = (size_t)is_sender;
    for (size_t i = 0; i < COUNT(numbers[0]); i++) {
        numbers[side][i] = (uint32_t)(i % BATCH);
        parts[side][i] = (struct iovec){&numbers[side][i], sizeof(uint32_t)};
        messages[side][i].msg_hdr = (struct msghdr){.msg_iov = &parts[side][i], .msg_iovlen = 1};
    }
    for (;;) {
        CHECK(side ? sendmmsg(datagrams[1], messages[side], BATCH, 0) == BATCH
                   : recvmmsg(datagrams[0], messages[side], 2 * BATCH, 0, NULL) == 2 * BATCH);
        for (size_t i = 0; i < COUNT(numbers[0]); i++)
            CHECK(numbers[side][i] == i % BATCH);
        nap_ms(side ? 5 : 10);
    }
    return NULL;
}

static void batching(void) {
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) == 0);
    start(pass_batches, (void *)0);
    start(pass_batches, (void *)1);
    await_end();
    puts("done");
}

static aio_context_t polls;

static void *await_two_events(void *unused) {
    struct io_event events[2] = {0};
    announce(&sleeper);
    CHECK(syscall(SYS_io_getevents, polls, 2, 2, events, NULL) == 2 && events[0].data == 1 && events[1].data == 2);
    return unused;
}

static void awaiting_events(void) {
    int file = memfd_create("events", 0);
    struct iocb request = {.aio_data = 1, .aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = (uint32_t)file},
                *list = &request;
    CHECK(syscall(SYS_io_setup, 2, &polls) == 0 && syscall(SYS_io_submit, polls, 1, &list) == 1);
    pthread_t thread = start(await_two_events, NULL);
    await_sleep(&sleeper);
    await_end();
    request.aio_data = 2;
    CHECK(syscall(SYS_io_submit, polls, 1, &list) == 1);
    join(thread);
    puts("done");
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

MAIN(CASE(batching), CASE(awaiting_events), CASE(shut_down), CASE(reset_after_data), CASE(deep_in_stack),
     CASE(locking_file), CASE(sample_at_restart), CASE(sending), CASE(generating), CASE(timing_out),
     CASE(waiting_an_hour), CASE(cancelled), CASE(reset), CASE(fragile), CASE(in_handler), CASE(in_chroot),
     CASE(using_descriptors), CASE(restartable), CASE(executing))
