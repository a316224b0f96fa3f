/* Blocking calls, whose results and timeouts a stop must not change. */
#include "host.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { PERIOD = 251 };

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

MAIN(CASE(sending), CASE(generating), CASE(timing_out), CASE(waiting_an_hour), CASE(reset), CASE(reset_after_data),
     CASE(shut_down), CASE(fragile), CASE(batching), CASE(awaiting_events))
