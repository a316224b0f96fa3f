/* Calls each wrapped function of glibc's, with arguments that all have an effect. A row checks the result, and prints
 * errno and what the call wrote, for a test to compare between two runs. No row waits for long or leaves the machine.
 */

/* Without these, the headers would turn some of the calls into others. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef __OPTIMIZE__

#include "cases.h"
#include "fortified.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <mqueue.h>
#include <netdb.h>
#include <nss.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <threads.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

void *inner_malloc(size_t) __asm__("__libc_malloc");
void *inner_calloc(size_t, size_t) __asm__("__libc_calloc");
void *inner_realloc(void *, size_t) __asm__("__libc_realloc");
void *inner_memalign(size_t, size_t) __asm__("__libc_memalign");
void *inner_valloc(size_t) __asm__("__libc_valloc");
void *inner_pvalloc(size_t) __asm__("__libc_pvalloc");
void inner_free(void *) __asm__("__libc_free");
sighandler_t bsd_signal(int, sighandler_t);

/* What calls write. */
static struct {
    char bytes[32], more[32];
    struct sockaddr_un address;
    socklen_t length;
    off_t from, to;
    int number, pair[2];
    unsigned priority;
    fd_set sets[3];
    struct pollfd watched[2];
    struct epoll_event events[2];
    struct timeval short_time;
    eventfd_t count;
    struct {
        long type;
        char text[8];
    } message;
} out;

static void print_row(const char *call, int line, long expected, long result) {
    int error = errno;
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof(out); i++)
        sum = sum * 31 + ((const uint8_t *)&out)[i];
    /* Not by stdio, whose calls are among the rows. */
    char text[400];
    int length =
        snprintf(text, sizeof(text), "%d: %.300s = %ld, errno %d, wrote %08x\n", line, call, result, error, sum);
    CHECK(write(STDERR_FILENO, text, (size_t)length) == length && result == expected);
}

/* A call that does not fail mostly leaves errno as it was. */
#define IS(expected, call) (errno = EDOM, print_row(#call, __LINE__, (long)(expected), (long)(call)))
#define FAILS(error, call) IS(1, (long)(call) == -1 && errno == (error))
#define DOES(call) IS(1, ((call), 1))
#define NAME(address) ((struct sockaddr *)(address))

enum { PAGE = 1 << 16 /* a multiple of every size of page */, BAD = 1 << 30 /* no such flag */ };

static const struct timespec past = {1, 0}, instant = {0, 1000}, invalid = {0, -1};
static const struct iovec into[] = {{out.bytes, 2}, {out.more, 3}}, parts[] = {{"ab", 2}, {"cde", 3}};
static sigset_t none, first_signal;
static volatile sig_atomic_t caught;

static void on_signal(int number) {
    caught = number;
}

/* Leaves a signal pending and blocked, which only a call with a mask of its own lets in. */
static const sigset_t *unblocking(void) {
    sigaddset(&first_signal, SIGUSR1);
    CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && !sigprocmask(SIG_BLOCK, &first_signal, NULL) && !raise(SIGUSR1));
    return &none;
}

static int digits(void) {
    int fd = open("digits", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(fd, "0123456789\nabc;def\n", 19) == 19 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static struct stat status_of(int fd) {
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status;
}

/* Shows what the file holds in the next row. */
static long content(int fd) {
    return syscall(SYS_pread64, fd, out.bytes, sizeof(out.bytes), 0);
}

FRAME void files(void) {
    int fd = digits(), folder = (mkdir("folder", 0700), open("folder", O_PATH)), other;
    umask(0);
#define CREATES(call, flags, mode)                                                                                     \
    IS(mode, (other = (call), (fcntl(other, F_GETFL) & O_ACCMODE) == (flags) ? status_of(other).st_mode & 0777 : 0))
    CREATES(open("a", O_CREAT | O_RDWR, 0641), O_RDWR, 0641);
    CREATES(open64("b", O_CREAT | O_RDWR, 0642), O_RDWR, 0642);
    CREATES(openat(folder, "a", O_CREAT | O_RDWR, 0643), O_RDWR, 0643);
    CREATES(openat64(folder, "b", O_CREAT | O_RDWR, 0644), O_RDWR, 0644);
    CREATES(creat("c", 0645), O_WRONLY, 0645);
    CREATES(creat64("d", 0646), O_WRONLY, 0646);
    CREATES(__open_2("a", O_WRONLY), O_WRONLY, 0641);
    CREATES(__open64_2("b", O_WRONLY), O_WRONLY, 0642);
    CREATES(__openat_2(folder, "a", O_WRONLY), O_WRONLY, 0643);
    CREATES(__openat64_2(folder, "b", O_RDWR), O_RDWR, 0644);
    FAILS(ENOENT, open("missing", O_RDONLY));
    IS(2, read(fd, out.bytes, 2));
    IS(3, __read_chk(fd, out.bytes, 3, sizeof(out.bytes)));
    IS(5, readv(fd, into, 2));
    FAILS(EFAULT, read(fd, keep(NULL), 1));
    IS(2, pread(fd, out.bytes, 2, 1));
    IS(2, pread64(fd, out.bytes, 2, 2));
    IS(2, __pread_chk(fd, out.bytes, 2, 3, sizeof(out.bytes)));
    IS(2, __pread64_chk(fd, out.bytes, 2, 4, sizeof(out.bytes)));
    IS(0, pread(fd, out.bytes, 2, INT64_C(1) << 32));
    IS(5, preadv(fd, into, 2, 1));
    IS(5, preadv64(fd, into, 2, 2));
    IS(5, preadv2(fd, into, 2, 3, 0));
    IS(5, preadv64v2(fd, into, 2, 4, 0));
    FAILS(EOPNOTSUPP, preadv2(fd, into, 2, 3, BAD));
    FAILS(EOPNOTSUPP, preadv64v2(fd, into, 2, 3, BAD));
#define WRITES(count, call) IS(count, call), DOES(content(other))
    WRITES(2, write(other, "uv", 2));
    WRITES(5, writev(other, parts, 2));
    WRITES(2, pwrite(other, "wx", 2, 1));
    WRITES(2, pwrite64(other, "yz", 2, 2));
    WRITES(5, pwritev(other, parts, 2, 3));
    WRITES(5, pwritev64(other, parts, 2, 4));
    WRITES(5, pwritev2(other, parts, 2, 5, 0));
    WRITES(5, pwritev64v2(other, parts, 2, 6, 0));
    FAILS(EOPNOTSUPP, pwritev2(other, parts, 2, 3, BAD));
    FAILS(EOPNOTSUPP, pwritev64v2(other, parts, 2, 3, BAD));
    out.from = 1, out.to = 2;
    WRITES(2, sendfile(other, fd, &out.from, 2));
    WRITES(2, sendfile64(other, fd, &out.from, 2));
    WRITES(3, copy_file_range(fd, &out.from, other, &out.to, 3, 0));
    FAILS(EINVAL, copy_file_range(fd, &out.from, other, &out.to, 3, BAD));
    CHECK(pipe(out.pair) == 0);
    IS(3, splice(fd, &out.from, out.pair[1], NULL, 3, 0));
    WRITES(3, splice(out.pair[0], NULL, other, &out.to, 3, 0));
    FAILS(EAGAIN, splice(out.pair[0], NULL, other, &out.to, 3, SPLICE_F_NONBLOCK));
    IS(110, (fallocate(other, 0, 100, 10), status_of(other).st_size));
    IS(120, (fallocate64(other, 0, 100, 20), status_of(other).st_size));
    FAILS(EOPNOTSUPP, fallocate(other, BAD, 100, 10));
    FAILS(EOPNOTSUPP, fallocate64(other, BAD, 100, 10));
    IS(130, (posix_fallocate(other, 100, 30), status_of(other).st_size));
    IS(140, (posix_fallocate64(other, 100, 40), status_of(other).st_size));
    IS(0, fsync(other));
    IS(200, dup2(other, 200));
    IS(FD_CLOEXEC, fcntl(dup3(other, 200, O_CLOEXEC), F_GETFD));
    IS(0, close(200));
    FAILS(EBADF, close(200));
    IS(0, fdatasync(other));
    IS(0, sync_file_range(other, 1, 2, SYNC_FILE_RANGE_WRITE));
    FAILS(EINVAL, sync_file_range(other, -1, 2, 0));
    FAILS(EINVAL, sync_file_range(other, 1, -2, 0));
    FAILS(EINVAL, sync_file_range(other, 1, 2, BAD));
    FAILS(EBADF, syncfs(-1));
    IS(0, syncfs(out.pair[0]));
}

/* It flushes every disk of the machine. */
FRAME void all_files(void) {
    DOES(sync());
}

/* The length of the first lock that is in the way of another opening of the file. */
static long locked_bytes(int other) {
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(other, F_OFD_GETLK, &lock) == 0);
    return lock.l_len;
}

FRAME void file_locks(void) {
    int fd = digits(), other = digits();
    IS(0, flock(fd, LOCK_EX));
    FAILS(EWOULDBLOCK, flock(other, LOCK_SH | LOCK_NB));
    IS(2, (lockf(fd, F_LOCK, 2), locked_bytes(other)));
    IS(3, (lockf64(fd, F_LOCK, 3), locked_bytes(other)));
    IS(4, (fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_len = 4}), locked_bytes(other)));
    IS(5, (fcntl64(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_len = 5}), locked_bytes(other)));
    IS(50, fcntl(fd, F_DUPFD, 50));
    IS(60, fcntl64(fd, F_DUPFD, 60));
}

static int bound(int type, const struct sockaddr_un *name) {
    int fd = socket(AF_UNIX, type, 0);
    CHECK(bind(fd, NAME(name), sizeof(*name)) == 0);
    return fd;
}

static socklen_t *room(void) {
    memset(&out.address, 0, sizeof(out.address));
    out.length = sizeof(out.address);
    return &out.length;
}

FRAME void sockets(void) {
    static struct sockaddr_un near_name = {AF_UNIX, "near"}, far_name = {AF_UNIX, "far"}, door = {AF_UNIX, "door"};
    int near = bound(SOCK_DGRAM, &near_name), far = bound(SOCK_DGRAM, &far_name), listener = bound(SOCK_STREAM, &door);
    struct mmsghdr sent = {.msg_hdr = {.msg_iov = (struct iovec *)parts, .msg_iovlen = 2}}, both[] = {sent, sent};
    struct mmsghdr got = {.msg_hdr = {.msg_iov = (struct iovec *)into, .msg_iovlen = 2}}, all[] = {got, got, got};
    IS(6, sendto(far, "uvwxyz", 6, 0, NAME(&near_name), sizeof(near_name)));
    IS(0, connect(far, NAME(&near_name), sizeof(near_name)));
    IS(1, recv(near, out.bytes, 1, MSG_PEEK));
    IS(2, __recv_chk(near, out.bytes, 2, sizeof(out.bytes), MSG_PEEK));
    IS(3, recvfrom(near, out.bytes, 3, MSG_PEEK, NAME(&out.address), room()));
    IS(4, __recvfrom_chk(near, out.bytes, 4, sizeof(out.bytes), MSG_PEEK, NAME(&out.address), room()));
    IS(0, strcmp(out.address.sun_path, "far"));
    IS(6, recvmsg(near, &got.msg_hdr, MSG_TRUNC));
    IS(2, send(far, "st", 2, 0));
    IS(2, recv(near, out.bytes, 9, MSG_DONTWAIT));
    IS(5, sendmsg(far, &sent.msg_hdr, 0));
    IS(2, sendmmsg(far, both, 2, 0));
    IS(2, recvmmsg(near, all, 2, 0, NULL));
    IS(1, recvmmsg(near, all, 3, MSG_DONTWAIT, NULL));
    FAILS(EINVAL, recvmmsg(near, all, 1, MSG_DONTWAIT, &(struct timespec){0, -1}));
    FAILS(EOPNOTSUPP, send(far, "s", 1, MSG_OOB));
    FAILS(EOPNOTSUPP, sendto(far, "s", 1, MSG_OOB, NULL, 0));
    FAILS(EOPNOTSUPP, sendmsg(far, &sent.msg_hdr, MSG_OOB));
    FAILS(EOPNOTSUPP, sendmmsg(far, both, 2, MSG_OOB));
    CHECK(listen(listener, 2) == 0);
    for (int i = 0; i < 2; i++)
        IS(0, connect(socket(AF_UNIX, SOCK_STREAM, 0), NAME(&door), sizeof(door)));
    IS(0, fcntl(accept(listener, NAME(&out.address), room()), F_GETFD));
    IS(FD_CLOEXEC, fcntl(accept4(listener, NAME(&out.address), room(), SOCK_CLOEXEC), F_GETFD));
    IS(0, socketpair(AF_UNIX, SOCK_DGRAM, 0, out.pair));
    FAILS(EPROTONOSUPPORT, socketpair(AF_UNIX, SOCK_DGRAM, 9, out.pair));
    IS(0, eventfd_read(eventfd(7, 0), &out.count));
}

FRAME void names(void) {
    struct sockaddr_in address = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}, {0}};
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM}, *found;
    CHECK(__nss_configure_lookup("hosts", "files") == 0 && __nss_configure_lookup("services", "files") == 0);
    IS(0, getnameinfo(NAME(&address), sizeof(address), out.bytes, 10, out.more, 3, NI_NUMERICHOST | NI_NUMERICSERV));
    IS(1, !strcmp(out.bytes, "127.0.0.1") && !strcmp(out.more, "80"));
    IS(0, getaddrinfo("127.0.0.1", "80", &hints, &found));
    IS(1, found->ai_socktype == SOCK_DGRAM && !memcmp(found->ai_addr, &address, sizeof(address)));
    IS(0, memcmp(gethostbyname("127.0.0.1")->h_addr, &address.sin_addr, sizeof(address.sin_addr)));
    IS(1, confstr(_CS_GNU_LIBC_VERSION, out.bytes, 6) > 6 && !strcmp(out.bytes, "glibc"));
}

static struct pollfd *watching(void) {
    out.watched[0] = (struct pollfd){out.pair[0], POLLIN, 0}, out.watched[1] = (struct pollfd){out.pair[1], POLLOUT, 0};
    return out.watched;
}

/* Of the three sets, the call leaves only the one for writing. */
static int selecting(void) {
    for (int i = 0; i < 3; i++)
        FD_SET(out.pair[i == 1], &out.sets[i]);
    return out.pair[1] + 1;
}

FRAME void polls(void) {
    int poller = epoll_create1(0), idle = epoll_create1(0);
    const struct timespec minute = {60, 0};
    CHECK(pipe(out.pair) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, out.pair[1], &(struct epoll_event){EPOLLOUT, {.u64 = 7}}) == 0);
    IS(1, poll(watching(), 2, -1));
    IS(1, __poll_chk(watching(), 2, -1, sizeof(out.watched)));
    IS(1, ppoll(watching(), 2, NULL, NULL));
    IS(1, __ppoll_chk(watching(), 2, NULL, NULL, sizeof(out.watched)));
    IS(1, select(selecting(), out.sets, out.sets + 1, out.sets + 2, NULL));
    IS(1, pselect(selecting(), out.sets, out.sets + 1, out.sets + 2, NULL, NULL));
    IS(1, epoll_wait(poller, out.events, 2, -1));
    IS(1, epoll_pwait(poller, out.events + 1, 1, -1, NULL));
    IS(1, epoll_pwait2(poller, out.events, 2, NULL, NULL));
    IS(0, ppoll(watching(), 1, &instant, NULL));
    IS(0, __ppoll_chk(watching(), 1, &instant, NULL, sizeof(out.watched)));
    IS(0, (out.short_time.tv_usec = 1, select(0, NULL, NULL, NULL, &out.short_time)));
    IS(0, pselect(0, NULL, NULL, NULL, &instant, NULL));
    IS(0, epoll_pwait2(idle, out.events, 2, &instant, NULL));
#define WAITS_A_WHILE(call)                                                                                            \
    IS(1, (began = clock_ns(CLOCK_MONOTONIC), (call) == 0 && clock_ns(CLOCK_MONOTONIC) - began >= 2000000))
    int64_t began;
    WAITS_A_WHILE(poll(watching(), 1, 2));
    WAITS_A_WHILE(__poll_chk(watching(), 1, 2, sizeof(out.watched)));
    WAITS_A_WHILE(epoll_wait(idle, out.events, 2, 2));
    WAITS_A_WHILE(usleep(2000));
    FAILS(EINTR, ppoll(watching(), 1, &minute, unblocking()));
    FAILS(EINTR, __ppoll_chk(watching(), 1, &minute, unblocking(), sizeof(out.watched)));
    FAILS(EINTR, pselect(0, NULL, NULL, NULL, &minute, unblocking()));
    FAILS(EINTR, epoll_pwait(idle, out.events, 2, 60000, unblocking()));
    FAILS(EINTR, epoll_pwait2(idle, out.events, 2, &minute, unblocking()));
}

FRAME void queues(void) {
    char name[40];
    (void)snprintf(name, sizeof(name), "/every-call-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8});
    CHECK(mq_unlink(name) == 0);
    IS(0, mq_send(queue, "ab", 2, 3));
    IS(0, mq_timedsend(queue, "cde", 3, 4, &past));
    FAILS(ETIMEDOUT, mq_timedsend(queue, "f", 1, 5, &past));
    IS(3, mq_receive(queue, out.bytes, 8, &out.priority));
    IS(2, mq_timedreceive(queue, out.bytes, 8, &out.priority, &past));
    FAILS(ETIMEDOUT, mq_timedreceive(queue, out.bytes, 8, &out.priority, &past));

    int id = msgget(IPC_PRIVATE, 0600);
    struct msqid_ds limits;
    for (out.message.type = 1; out.message.type < 3; out.message.type++)
        IS(0, (strcpy(out.message.text, "abcd"), msgsnd(id, &out.message, 4, 0)));
    CHECK(msgctl(id, IPC_STAT, &limits) == 0 && (limits.msg_qbytes = 8) && msgctl(id, IPC_SET, &limits) == 0);
    FAILS(EAGAIN, msgsnd(id, &out.message, 4, IPC_NOWAIT));
    IS(3, msgrcv(id, &out.message, 3, 2, MSG_NOERROR));
    CHECK(msgctl(id, IPC_RMID, NULL) == 0);

    id = semget(IPC_PRIVATE, 1, 0600);
    IS(5, (semop(id, (struct sembuf[]){{0, 2, 0}, {0, 3, 0}}, 2), semctl(id, 0, GETVAL)));
    FAILS(EAGAIN, semtimedop(id, (struct sembuf[]){{0, -2, 0}, {0, -4, 0}}, 2, &instant));
    CHECK(semctl(id, 0, IPC_RMID) == 0);
}

static int print_list(int which, FILE *file, const char *format, ...) {
    va_list list;
    va_start(list, format);
    int result = which == 0   ? vprintf(format, list)
                 : which == 1 ? __vprintf_chk(1, format, list)
                 : which == 2 ? vfprintf(file, format, list)
                 : which == 3 ? __vfprintf_chk(file, 1, format, list)
                 : which == 4 ? vdprintf(fileno(file), format, list)
                              : __vdprintf_chk(fileno(file), 1, format, list);
    va_end(list);
    return result;
}

/* More of each class than there are registers. */
#define MANY                                                                                                           \
    "%d%d%d%d%d%d%d%d%s %g%g%g%g%g%g%g%g%g%Lg\n", 1, 2, 3, 4, 5, 6, 7, 8, "9", 1., 2., 3., 4., 5., 6., 7., 8., 9., 0.L

FRAME void printing(void) {
    IS(21, printf(MANY));
    IS(21, __printf_chk(1, MANY));
    IS(21, fprintf(stdout, MANY));
    IS(21, __fprintf_chk(stdout, 1, MANY));
    IS(21, dprintf(STDOUT_FILENO, MANY));
    IS(21, __dprintf_chk(STDOUT_FILENO, 1, MANY));
    for (int which = 0; which < 6; which++)
        IS(21, print_list(which, stdout, MANY));
    IS(5, (errno = EPERM, printf("%.4m\n")));
    IS(3, fwrite("abcdef", 2, 3, stdout));
    IS(2, fwrite_unlocked("ghijkl", 3, 2, stdout));
    IS(1, fputs("mn", stdout) >= 0);
    IS(1, fputs_unlocked("op", stdout) >= 0);
    IS('q', fputc('q', stdout));
    IS('r', putc('r', stdout));
    IS('s', putchar('s'));
    IS('t', __overflow(stdout, 't'));
    IS(1, puts("uv") >= 0);
    FILE *file = fopen("text", "w");
    IS(1, (fputc('a', file), fflush(file), status_of(fileno(file)).st_size));
    IS(2, (fputc('b', file), fflush_unlocked(file), status_of(fileno(file)).st_size));
    IS(2, (fputc('c', file), fflush(stdout), fflush_unlocked(stdout), status_of(fileno(file)).st_size));
    IS(3, (fflush(NULL), status_of(fileno(file)).st_size));
    IS(0, fclose(file));
    file = fopen64("/dev/full", "w");
    FAILS(ENOSPC, (fputc('c', file), fclose(file)));
}

static void *try_stream(void *file) {
    return (void *)(intptr_t)(ftrylockfile(file) != 0);
}

FRAME void reading(void) {
    char *line = NULL;
    size_t size = 0;
    CHECK(dup2(digits(), STDIN_FILENO) == STDIN_FILENO);
    FILE *file;
/* Once with an empty buffer, and once with a full one. */
#define READS(expected, call)                                                                                          \
    file = fopen("digits", "r"), IS(expected, call), rewind(file), (void)ungetc(fgetc(file), file), IS(expected, call)
    READS(2, strlen(fgets(out.bytes, 3, file)));
    READS(3, strlen(fgets_unlocked(out.bytes, 4, file)));
    READS(4, strlen(__fgets_chk(out.bytes, sizeof(out.bytes), 5, file)));
    READS(5, strlen(__fgets_unlocked_chk(out.bytes, sizeof(out.bytes), 6, file)));
    READS(3, fread(out.bytes, 2, 3, file));
    READS(4, fread_unlocked(out.bytes, 2, 4, file));
    READS(3, __fread_chk(out.bytes, sizeof(out.bytes), 3, 3, file));
    READS(4, __fread_unlocked_chk(out.bytes, sizeof(out.bytes), 3, 4, file));
    READS(11, getline(&line, &size, file));
    READS(15, getdelim(&line, &size, ';', file));
    READS(6, __getdelim(&line, &size, '5', file));
    IS(0, strcmp(line, "012345"));
    READS('0', fgetc(file));
    READS('0', getc(file));
    IS('0', __uflow(stdin));
    IS('1', getchar());
    IS(1, (flockfile(file), join(start(try_stream, file))));
    IS(0, (funlockfile(file), join(start(try_stream, file))));
}

static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static mtx_t c11_mutex;
static cnd_t c11_condition;

static void *hold(void *unused) {
    CHECK(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&rwlock) && mtx_lock(&c11_mutex) == thrd_success);
    return unused;
}

FRAME void locks(void) {
    pthread_mutexattr_t checking;
    pthread_rwlockattr_t shared;
    pthread_spinlock_t spin;
    pthread_barrier_t barrier;
    CHECK(!pthread_mutexattr_init(&checking) && !pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK));
    CHECK(!pthread_rwlockattr_init(&shared) && !pthread_rwlockattr_setpshared(&shared, PTHREAD_PROCESS_SHARED));
    IS(0, pthread_mutex_init(&mutex, &checking));
    IS(EPERM, pthread_mutex_unlock(&mutex));
    IS(0, pthread_mutex_lock(&mutex));
    IS(EDEADLK, pthread_mutex_lock(&mutex));
    IS(EBUSY, pthread_mutex_trylock(&mutex));
    IS(EBUSY, pthread_mutex_destroy(&mutex));
    IS(0, pthread_mutex_unlock(&mutex));
    IS(1, (pthread_rwlock_init(&rwlock, &shared), rwlock.__data.__shared != 0));
    IS(0, pthread_rwlock_rdlock(&rwlock));
    IS(EBUSY, pthread_rwlock_trywrlock(&rwlock));
    IS(0, pthread_rwlock_unlock(&rwlock));
    IS(0, pthread_rwlock_wrlock(&rwlock));
    IS(EDEADLK, pthread_rwlock_rdlock(&rwlock));
    IS(EBUSY, pthread_rwlock_tryrdlock(&rwlock));
    IS(0, pthread_rwlock_unlock(&rwlock));
    IS(0, pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    IS(0, pthread_spin_lock(&spin));
    IS(EBUSY, pthread_spin_trylock(&spin));
    IS(0, pthread_spin_unlock(&spin) || pthread_spin_trylock(&spin) || pthread_spin_unlock(&spin));
    IS(0, pthread_spin_destroy(&spin));
    IS(thrd_success, mtx_init(&c11_mutex, mtx_timed | mtx_recursive));
    IS(thrd_success, mtx_lock(&c11_mutex));
    IS(thrd_success, mtx_trylock(&c11_mutex));
    IS(thrd_success, mtx_unlock(&c11_mutex) | mtx_unlock(&c11_mutex));
    IS(thrd_error, mtx_unlock(&c11_mutex));
    IS(PTHREAD_BARRIER_SERIAL_THREAD, (pthread_barrier_init(&barrier, NULL, 1), pthread_barrier_wait(&barrier)));
    run_threads(1, hold);
#define TIMES_OUT(timed, on_clock, ...)                                                                                \
    IS(ETIMEDOUT, timed(__VA_ARGS__, &past)), IS(EINVAL, timed(__VA_ARGS__, &invalid)),                                \
        IS(ETIMEDOUT, on_clock(__VA_ARGS__, CLOCK_MONOTONIC, &past)),                                                  \
        IS(EINVAL, on_clock(__VA_ARGS__, CLOCK_TAI, &past))
    TIMES_OUT(pthread_mutex_timedlock, pthread_mutex_clocklock, &mutex);
    TIMES_OUT(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, &rwlock);
    TIMES_OUT(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, &rwlock);
    IS(thrd_timedout, mtx_timedlock(&c11_mutex, &past));
    IS(0, pthread_rwlock_destroy(&rwlock));
    DOES(mtx_destroy(&c11_mutex));
}

static void *wake(void *all) {
    pthread_mutex_lock(&mutex);
    CHECK((all ? pthread_cond_broadcast(&condition) : pthread_cond_signal(&condition)) == 0);
    pthread_mutex_unlock(&mutex);
    return all;
}

static int wake_c11(void *all) {
    CHECK(mtx_lock(&c11_mutex) == thrd_success);
    CHECK((all ? cnd_broadcast(&c11_condition) : cnd_signal(&c11_condition)) == thrd_success);
    CHECK(mtx_unlock(&c11_mutex) == thrd_success);
    return all ? 7 : 8;
}

static void *stack_size(void *unused) {
    pthread_attr_t attributes;
    size_t size = 0;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes) && !pthread_attr_getstacksize(&attributes, &size));
    return (char *)unused + size;
}

static void *stay(void *unused) {
    pause();
    return unused;
}

FRAME void threads(void) {
    pthread_t thread;
    thrd_t c11_thread;
    pthread_attr_t small;
    sem_t semaphore;
    void *result;
    struct timespec late = deadline(CLOCK_REALTIME, 60000);
    CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 4UL * PAGE) && !sem_init(&semaphore, 0, 0));
    CHECK(mtx_init(&c11_mutex, mtx_plain) == thrd_success && cnd_init(&c11_condition) == thrd_success);
    CHECK(pthread_mutex_lock(&mutex) == 0 && mtx_lock(&c11_mutex) == thrd_success);
    TIMES_OUT(pthread_cond_timedwait, pthread_cond_clockwait, &condition, &mutex);
    IS(thrd_timedout, cnd_timedwait(&c11_condition, &c11_mutex, &past));
    IS(0, (thread = start(wake, NULL), pthread_cond_wait(&condition, &mutex)));
    IS(1, (result = &thread, pthread_timedjoin_np(thread, &result, &late) == 0 && !result));
    IS(0, (thread = start(wake, &thread), pthread_cond_wait(&condition, &mutex)));
    IS(1, pthread_clockjoin_np(thread, &result, CLOCK_REALTIME, &late) == 0 && result == &thread);
    for (int all = 0; all < 2; all++) {
        IS(thrd_success, thrd_create(&c11_thread, wake_c11, all ? &thread : NULL));
        IS(thrd_success, cnd_wait(&c11_condition, &c11_mutex));
        IS(thrd_success, thrd_join(c11_thread, &out.number));
    }
    IS(0, pthread_create(&thread, &small, stack_size, (void *)1));
    IS(4 * PAGE + 1, (pthread_join(thread, &result), result));
    thread = start(stay, NULL);
    IS(0, pthread_setname_np(thread, "stays") || pthread_getname_np(thread, out.bytes, 16));
    IS(ETIMEDOUT, pthread_timedjoin_np(thread, NULL, &past));
    IS(ETIMEDOUT, pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &past));
    IS(EINVAL, pthread_clockjoin_np(thread, NULL, CLOCK_TAI, &past));
    IS(PTHREAD_CANCELED, (pthread_cancel(thread), join(thread)));
    IS(0, sem_post(&semaphore) || sem_wait(&semaphore));
    FAILS(ETIMEDOUT, sem_timedwait(&semaphore, &past));
    FAILS(ETIMEDOUT, sem_clockwait(&semaphore, CLOCK_MONOTONIC, &past));
    FAILS(EINVAL, sem_clockwait(&semaphore, CLOCK_TAI, &past));
    IS(0, prctl(PR_SET_NAME, "named") || prctl(PR_GET_NAME, out.bytes));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 1, 0, 0));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 1, 0));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 1));
    FAILS(ETIMEDOUT, syscall(SYS_futex, &out.number, FUTEX_WAIT_BITSET, out.number, &past, NULL, 1));
    FAILS(EINVAL, syscall(SYS_futex, &out.number, FUTEX_WAIT_BITSET, out.number, &past, NULL, 0));
}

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

static int child_with(int status) {
    pid_t child = fork();
    if (!child)
        _exit(status);
    return child;
}

static int end_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int child_tid;

static int in_clone(void *status) {
    return child_tid == syscall(SYS_gettid) ? (int)(intptr_t)status : 0;
}

#define SCRIPT "sh", "-c", "exit $(($0 + ${MORE:-0}))", "3"
#define IN_CHILD(status, call) IS(status, end_of((child = fork()) ? child : ((call), abort(), 0)))

FRAME void programs(void) {
    static char *words[] = {SCRIPT, NULL}, *variables[] = {"MORE=4", NULL};
    pid_t child;
    CHECK(setenv("MORE", "2", 1) == 0);
    IN_CHILD(5, execl("/bin/sh", SCRIPT, NULL));
    IN_CHILD(5, execlp("sh", SCRIPT, NULL));
    IN_CHILD(7, execle("/bin/sh", SCRIPT, NULL, variables));
    IN_CHILD(5, execv("/bin/sh", words));
    IN_CHILD(5, execvp("sh", words));
    IN_CHILD(7, execve("/bin/sh", words, variables));
    IN_CHILD(7, execvpe("sh", words, variables));
    IN_CHILD(7, fexecve(open("/bin/sh", O_RDONLY), words, variables));
    IN_CHILD(7, execveat(open("/bin", O_PATH), "sh", words, variables, 0));
    IN_CHILD(7, syscall(SYS_execve, "/bin/sh", words, variables));
    FAILS(EINVAL, execveat(AT_FDCWD, "/bin/sh", words, variables, BAD));
    FAILS(ENOENT, execv("missing", words));
    FAILS(EFAULT, execve(keep((void *)8), words, variables));
    FAILS(EFAULT, execve("/bin/sh", words, keep((void *)8)));
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    CHECK(!posix_spawn_file_actions_init(&actions) && !posix_spawn_file_actions_addopen(&actions, 9, "missing", 0, 0));
    CHECK(!posix_spawnattr_init(&attributes) && !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID));
#define SPAWNS(call, path)                                                                                             \
    IS(ENOENT, call(&child, path, &actions, NULL, words, variables)),                                                  \
        IS(1, !call(&child, path, NULL, &attributes, words, variables) && getsid(child) == child),                     \
        IS(7, end_of(child))
    SPAWNS(posix_spawn, "/bin/sh");
    SPAWNS(posix_spawnp, "sh");
#if __GLIBC_PREREQ(2, 39)
    IS(7 << 8, (pidfd_spawn(&child, "/bin/sh", NULL, &attributes, words, variables), wait(&out.number), out.number));
    IS(7 << 8, (pidfd_spawnp(&child, "sh", NULL, &attributes, words, variables), wait(&out.number), out.number));
#endif
    IS(6 << 8, system("exit 6"));                          /* NOLINT(cert-env33-c) */
    FILE *shell = popen("read status; exit $status", "w"); /* NOLINT(cert-env33-c) */
    IS(8 << 8, (fputs("8\n", shell), pclose(shell)));
}

FRAME void children(void) {
    static char stack[4 * PAGE] __attribute__((aligned(16)));
    struct rusage usage;
    siginfo_t info;
    pid_t child;
    IN_CHILD(3, _exit(3));
    IN_CHILD(4, _Exit(4));
    IN_CHILD(5, quick_exit(5));
    IS(6, end_of((child = _Fork()) ? child : (_exit(6), 0)));
    IS(1, child_with(1) == wait(&out.number));
    IS(1, (usage.ru_maxrss = 0, child_with(2) == wait3(&out.number, 0, &usage) && usage.ru_maxrss));
    IS(1,
       (usage.ru_maxrss = 0, child = child_with(3), child == wait4(child, &out.number, 0, &usage) && usage.ru_maxrss));
    IS(4, (waitid(P_PID, (id_t)child_with(4), &info, WEXITED), info.si_status));
    FAILS(EINVAL, waitid((idtype_t)99, 1, &info, WEXITED));
    FAILS(ECHILD, (child = child_with(5), wait4(1, NULL, 0, NULL)));
    IS(5, end_of(child));
    FAILS(EINVAL, waitpid(-1, NULL, 1 << 8));
    FAILS(EINVAL, wait3(NULL, 1 << 8, NULL));
    FAILS(EINVAL, wait4(-1, NULL, 1 << 8, NULL));
    IS(9, (child = clone(in_clone, stack + sizeof(stack), SIGCHLD | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID, (void *)9,
                         &child_tid, NULL, &child_tid),
           end_of(child)));
    IS(1, child_tid == child);
    /* The daemon keeps the pipe open until it has written, and a file in the folder shows where it is. */
    CHECK(pipe(out.pair) == 0 && digits() > 0);
    IN_CHILD(0, (daemon(1, 1), dprintf(out.pair[1], "%d", access("digits", F_OK)), puts("daemon"), _exit(1)));
    IS(1, (close(out.pair[1]), read(out.pair[0], out.bytes, 9)));
    IS(0, read(out.pair[0], out.bytes, 9));
}

static bool fits(void *block, size_t alignment, size_t size) {
    return block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size;
}

static bool is_writable(void *page) {
    return syscall(SYS_getcwd, page, 4096) > 0;
}

FRAME void memory(void) {
    const size_t huge = opaque(SIZE_MAX / 2), page = (size_t)getpagesize();
    void *block;
    IS(1, fits(malloc(100), 16, 100) && fits(inner_malloc(100), 16, 100));
    IS(1, fits(calloc(10, 20), 16, 200) && fits(inner_calloc(10, 20), 16, 200));
    IS(1, fits(memalign(PAGE, 100), PAGE, 100) && fits(inner_memalign(PAGE, 100), PAGE, 100));
    IS(1, fits(valloc(100), page, 100) && fits(inner_valloc(100), page, 100));
    IS(1, fits(pvalloc(page + 1), page, 2 * page) && fits(inner_pvalloc(page + 1), page, 2 * page));
    IS(1, fits(aligned_alloc(PAGE, PAGE), PAGE, PAGE));
    IS(1, !posix_memalign(&block, PAGE, 100) && fits(block, PAGE, 100));
    IS(EINVAL, posix_memalign(&block, 3, 100));
    IS(NULL, memalign(huge + 1, 100));
    IS(NULL, aligned_alloc(huge + 1, 100));
    IS(1, fits(block = realloc(strdup("kept"), 100), 16, 100) && !strcmp(block, "kept"));
    IS(1, fits(block = inner_realloc(block, 200), 16, 200) && !strcmp(block, "kept"));
    IS(1, fits(block = reallocarray(block, 10, 30), 16, 300) && !strcmp(block, "kept"));
    IS(NULL, malloc(huge));
    IS(NULL, calloc(huge, 4));
    IS(NULL, realloc(keep(block), huge));
    IS(NULL, reallocarray(keep(block), huge, 4));
    IS(1, (free(keep(block)), malloc(300) == block));
    IS(1, (inner_free(keep(block)), malloc(300) == block));
#if __GLIBC_PREREQ(2, 43)
    DOES(free_sized(malloc(8), 8));
    DOES(free_aligned_sized(aligned_alloc(64, 64), 64, 64));
#endif
    IS(PAGE, (block = sbrk(PAGE), (char *)sbrk(0) - (char *)block));
    IS(1, brk(block) == 0 && sbrk(0) == block);
    IS(1, dlsym(block = dlmopen(LM_ID_BASE, "libm.so.6", RTLD_NOW), "cos") != NULL);
    IS(0, dlclose(block));
    IS(NULL, dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW | RTLD_NOLOAD));
}

FRAME void mappings(void) {
    int fd = digits(), id = shmget(IPC_PRIVATE, PAGE, 0600);
    char *area = mmap(NULL, 8UL * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *at[] = {area + PAGE, area + 2L * PAGE, area + 3L * PAGE, area + 5L * PAGE};
    CHECK(pwrite(fd, "x", 1, PAGE) == 1);
    IS('x', (mmap(at[0], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[0]));
    IS('x', (mmap64(at[1], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[1]));
    IS('x', (mremap(at[1], PAGE, 2UL * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, at[2]), *at[2]));
    FAILS(ENOMEM, msync(at[1], PAGE, MS_SYNC));
    FAILS(EINVAL, msync(at[0], PAGE, BAD));
    IS(0, msync(at[0], PAGE, MS_SYNC));
    IS(1, !mprotect(at[0], PAGE, PROT_WRITE) && is_writable(at[0]));
    IS(1, !pkey_mprotect(at[2], PAGE, PROT_WRITE, -1) && is_writable(at[2]));
    FAILS(EINVAL, pkey_mprotect(at[2], PAGE, PROT_WRITE, 99));
    IS(0, munmap(at[0], PAGE) || is_writable(at[0]));
    IS('x',
       (pwrite(fd, "x", 1, PAGE), syscall(SYS_mmap, at[0], PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, PAGE), *at[0]));
    IS(1, shmat(id, at[3], SHM_REMAP) == at[3] && !shmctl(id, IPC_RMID, NULL) && is_writable(at[3]));
    IS(0, shmdt(at[3]) || is_writable(at[3]));
    FAILS(EINVAL, shmdt(at[3]));
    FAILS(EINVAL, mlockall(MCL_ONFAULT));
    DOES(out.number = mlockall(MCL_FUTURE | MCL_ONFAULT)); /* the limit may be 0 */
}

MAIN(CASE(files), CASE(all_files), CASE(file_locks), CASE(sockets), CASE(names), CASE(polls), CASE(queues),
     CASE(printing), CASE(reading), CASE(locks), CASE(threads), CASE(signals), CASE(programs), CASE(children),
     CASE(memory), CASE(mappings))
