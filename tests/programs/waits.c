/* usage: waits one_wait CALL. A thread named `waiter` blocks once in CALL, for 40 ms or more, and prints how many
 * nanoseconds the call took. The main thread sets the scene, and ends the wait in `end_wait`. */

/* Without these, the headers would turn some of the calls into others. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef __OPTIMIZE__

#include "fortified.h"
#include "sleepers.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <netdb.h>
#include <nss.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <threads.h>

static pthread_t waiter, other;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static mtx_t c11_mutex;
static cnd_t c11_condition;
static sem_t semaphore;
static struct timespec late, late_monotonic, minute = {60, 0};
static int waiter_tid, word, near, far, poller, listener, holder, contender, number;
static char buffer[2], *line;
static size_t line_size;
static FILE *stream, *out_stream;
static eventfd_t events;
static struct iovec vector = {buffer, 1};
static struct mmsghdr message = {.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
static struct pollfd watched;
static fd_set watched_set;
static struct epoll_event event = {.events = EPOLLIN};
static struct sockaddr_un address = {AF_UNIX, "socket"};
static struct sockaddr_in loopback = {.sin_family = AF_INET};
static char host_name[NI_MAXHOST];
static struct flock whole_file = {.l_type = F_WRLCK};
static sigset_t none, second_signal;
static siginfo_t info;
static struct addrinfo *found;

static int dial(int flags) {
    return connect(socket(AF_UNIX, SOCK_STREAM | flags, 0), (struct sockaddr *)&address, sizeof address);
}

static void *await_semaphore(void *unused) {
    sem_wait(&semaphore);
    return unused;
}

static void ignore(int unused) {
    (void)unused;
}

static void fill_socket(void) {
    while (send(near, "x", 1, MSG_DONTWAIT) == 1)
        continue;
}

static void drain_socket(void) {
    char bytes[4096];
    while (recv(far, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
}

static void start_child(void) {
    if (fork() == 0)
        _exit(syscall(SYS_read, near, buffer, 1) != 1);
}

/* The resolver stops at its settings file, and looks no further than /etc/hosts. */
static void stall_resolver(void) {
    CHECK(setenv("RESOLV_HOST_CONF", "fifo", 1) == 0 && __nss_configure_lookup("hosts", "files") == 0);
    loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
}

static pthread_mutex_t *locked(void) {
    pthread_mutex_lock(&mutex);
    return &mutex;
}

static mtx_t *c11_locked(void) {
    mtx_lock(&c11_mutex);
    return &c11_mutex;
}

static FILE *with_output(void) {
    fputc('x', out_stream);
    return out_stream;
}

static FILE *unbuffered(void) {
    setbuf(out_stream, NULL);
    return out_stream;
}

static int full_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && syscall(SYS_write, ends[1], "x", 1) == 1);
    return ends[0];
}

static void set_up(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && mkfifo("fifo", 0600) == 0);
    near = ends[0], far = ends[1];
    stream = fdopen(near, "r"), out_stream = fdopen(near, "w");
    CHECK(dup2(near, STDIN_FILENO) == STDIN_FILENO);
    watched = (struct pollfd){near, POLLIN, 0};
    FD_SET(near, &watched_set);
    CHECK(epoll_ctl(poller = epoll_create1(0), EPOLL_CTL_ADD, near, &event) == 0);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 0) == 0);
    holder = open("locked", O_RDWR | O_CREAT, 0600), contender = open("locked", O_RDWR);
    CHECK(flock(holder, LOCK_EX) == 0 && fcntl(holder, F_OFD_SETLK, &whole_file) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    CHECK(mtx_init(&c11_mutex, mtx_timed) == thrd_success && cnd_init(&c11_condition) == thrd_success);
    late = deadline(CLOCK_REALTIME, 60000), late_monotonic = deadline(CLOCK_MONOTONIC, 60000);
    signal(SIGUSR1, ignore);
    sigaddset(&second_signal, SIGUSR2);
    sigprocmask(SIG_BLOCK, &second_signal, NULL);
}

/* A scene is what the main thread does before the wait, and what it does to end it. */
#define MUTEX pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex)
#define C11_MUTEX mtx_lock(&c11_mutex), mtx_unlock(&c11_mutex)
#define WRITER pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock)
#define READER pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock)
#define CONDITION 0, pthread_cond_signal(&condition)
#define BROADCAST 0, pthread_cond_broadcast(&condition)
#define C11_CONDITION 0, cnd_signal(&c11_condition)
#define SEMAPHORE 0, sem_post(&semaphore)
#define FUTEX 0, syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1)
#define BARRIER 0, pthread_barrier_wait(&barrier)
#define THREAD other = start(await_semaphore, NULL), sem_post(&semaphore)
#define INTERRUPT 0, pthread_kill(waiter, SIGUSR1)
#define SIGNAL 0, pthread_kill(waiter, SIGUSR2)
#define INPUT 0, send(far, "\n", 1, 0)
#define EVENT number = eventfd(0, 0), eventfd_write(number, 1)
#define ROOM fill_socket(), drain_socket()
#define CLIENT 0, dial(0)
#define BACKLOG dial(SOCK_NONBLOCK), accept(listener, NULL, NULL)
#define FIFO 0, close(open("fifo", O_WRONLY))
#define FIFO_READER 0, open("fifo", O_RDONLY)
#define FILE_LOCK 0, close(holder)
#define CHILD start_child(), send(far, "\n", 1, 0)
#define COMMAND stream = popen(": < fifo", "r"), close(open("fifo", O_WRONLY))
#define RESOLVER stall_resolver(), close(open("fifo", O_WRONLY))
#define ONE_OF(first, second, ending) ((ending) ? (void)(second) : (void)(first))
#define PLAY(ending, ...) ONE_OF(__VA_ARGS__, ending)

#define WAIT(scene, call, success, ...)                                                                                \
    static void call##_scene(int ending) {                                                                             \
        PLAY(ending, scene);                                                                                           \
    }                                                                                                                  \
    static void call##_wait(void) {                                                                                    \
        CHECK(call(__VA_ARGS__) success); /* NOLINT(bugprone-macro-parentheses) */                                     \
    }
#include "waits.def"
#undef WAIT

static const struct row {
    const char *name;
    void (*scene)(int ending), (*wait)(void);
} rows[] = {
#define WAIT(scene, call, ...) {#call, call##_scene, call##_wait},
#include "waits.def"
};

FRAME void *wait_once(void *row) {
    name_thread("waiter");
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    announce(&waiter_tid);
    ((const struct row *)row)->wait();
    return (void *)(intptr_t)(clock_ns(CLOCK_MONOTONIC) - began);
}

FRAME void end_wait(const struct row *row) {
    row->scene(1);
}

FRAME void one_wait(void) {
    const struct row *row = rows;
    while (strcmp(row->name, arguments[2]) != 0)
        CHECK(++row < rows + COUNT(rows));
    set_up();
    row->scene(0);
    waiter = start(wait_once, (void *)row);
    await_sleep(&waiter_tid);
    nap_ms(40);
    end_wait(row);
    printf("%ld\n", (long)(intptr_t)join(waiter));
}

FRAME void *call_slowly(void *function) {
    name_thread("waiter");
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    CHECK(((long (*)(long, long, long, long, long, long))function)(1, 2, 3, 4, 5, 6) == 123456);
    return (void *)(intptr_t)(clock_ns(CLOCK_MONOTONIC) - began);
}

/* The same, for a call of slow_calls.c. */
FRAME void slow_call(void) {
    printf("%ld\n", (long)(intptr_t)join(start(call_slowly, dlsym(RTLD_DEFAULT, arguments[2]))));
}

static long use_futex(long operation) {
    return syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, 0, NULL);
}

FRAME void *lock_pi(void *operation) {
    name_thread("waiter");
    announce(&waiter_tid);
    CHECK(use_futex((long)operation) == 0);
    return NULL;
}

FRAME void unlock_pi(void) {
    CHECK(use_futex(FUTEX_UNLOCK_PI) == 0);
}

/* The argument is the futex operation that locks. Prints how many threads waited: none if the kernel lacks it. */
FRAME void pi_futex(void) {
    long operation = strtol(arguments[2], NULL, 10);
    if (use_futex(operation) != 0) {
        CHECK(errno == ENOSYS);
        puts("0");
        return;
    }
    waiter = start(lock_pi, (void *)operation);
    await_sleep(&waiter_tid);
    CHECK(use_futex(FUTEX_TRYLOCK_PI) == -1);
    nap_ms(2);
    unlock_pi();
    join(waiter);
    puts("1");
}

MAIN(CASE(one_wait), CASE(slow_call), CASE(pi_futex))
