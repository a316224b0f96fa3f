/* The programs of this folder call each wrapped function of glibc's, with arguments that all have an effect. A row
 * checks the result, and prints errno and what the call wrote, for a test to compare between two runs. No row waits for
 * long or leaves the machine. Include this header first. */
#pragma once

/* Without these, the headers would turn some of the calls into others. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef __OPTIMIZE__

#include "tests/programs/cases.h"
#include "tests/programs/fortified.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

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

static inline void print_row(const char *call, int line, long expected, long result) {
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

enum { PAGE = 1 << 16 /* a multiple of every size of page */, BAD = 1 << 30 /* no such flag */ };

static const struct timespec past = {1, 0}, instant = {0, 1000}, invalid = {0, -1};
static const struct iovec into[] = {{out.bytes, 2}, {out.more, 3}}, parts[] = {{"ab", 2}, {"cde", 3}};
static sigset_t none, first_signal;
static volatile sig_atomic_t caught;

static inline void on_signal(int number) {
    caught = number;
}

/* Leaves a signal pending and blocked, which only a call with a mask of its own lets in. */
static inline const sigset_t *unblocking(void) {
    sigaddset(&first_signal, SIGUSR1);
    CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && !sigprocmask(SIG_BLOCK, &first_signal, NULL) && !raise(SIGUSR1));
    return &none;
}

static inline int digits(void) {
    int fd = open("digits", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(fd, "0123456789\nabc;def\n", 19) == 19 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static inline struct stat status_of(int fd) {
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status;
}
