/* Calls that may wait for a descriptor, a file or a name, with their fortified and 64-bit names. */
#include "preload/hooks/wrapper.h"

#include <fcntl.h>

/* For a call that may be on a socket, its first argument, and waits for nothing else. */
#define WAITS_ON_FD(name, label, kind)                                                                                 \
    ANY_WRAPPER(name) {                                                                                                \
        WAIT_DECLARE();                                                                                                \
        wait_begin_on_fd(&wait, CALLER(#label), kind, (int)a);                                                         \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

WAITS(poll, WAIT_POLL)
WAITS(ppoll, WAIT_POLL)
WAITS_AS(__poll_chk, poll, WAIT_POLL)
WAITS_AS(__ppoll_chk, ppoll, WAIT_POLL)
WAITS(select, WAIT_POLL)
WAITS(pselect, WAIT_POLL)
WAITS(epoll_wait, WAIT_POLL)
WAITS(epoll_pwait, WAIT_POLL)
WAITS(epoll_pwait2, WAIT_POLL)
SINCE(epoll_pwait2, 35)

WAITS_ON_FD(accept, accept, WAIT_ACCEPT)
WAITS_ON_FD(accept4, accept4, WAIT_ACCEPT)
WAITS(connect, WAIT_CONNECT)

WAITS_ON_FD(read, read, WAIT_READ)
WAITS_ON_FD(__read_chk, read, WAIT_READ)
WAITS_ON_FD(readv, readv, WAIT_READ)
WAITS(pread, WAIT_READ)
WAITS_AS(pread64, pread, WAIT_READ)
WAITS_AS(__pread_chk, pread, WAIT_READ)
WAITS_AS(__pread64_chk, pread, WAIT_READ)
WAITS(preadv, WAIT_READ)
WAITS_AS(preadv64, preadv, WAIT_READ)
WAITS(preadv2, WAIT_READ)
WAITS_AS(preadv64v2, preadv2, WAIT_READ)
WAITS_ON_FD(recv, recv, WAIT_READ)
WAITS_ON_FD(__recv_chk, recv, WAIT_READ)
WAITS_ON_FD(recvfrom, recvfrom, WAIT_READ)
WAITS_ON_FD(__recvfrom_chk, recvfrom, WAIT_READ)
WAITS_ON_FD(recvmsg, recvmsg, WAIT_READ)
WAITS_ON_FD(recvmmsg, recvmmsg, WAIT_READ)
WAITS(eventfd_read, WAIT_READ)
WAITS(mq_receive, WAIT_READ)
WAITS(mq_timedreceive, WAIT_READ)
WAITS(msgrcv, WAIT_READ)

WAITS_ON_FD(write, write, WAIT_WRITE)
WAITS_ON_FD(writev, writev, WAIT_WRITE)
WAITS(pwrite, WAIT_WRITE)
WAITS_AS(pwrite64, pwrite, WAIT_WRITE)
WAITS(pwritev, WAIT_WRITE)
WAITS_AS(pwritev64, pwritev, WAIT_WRITE)
WAITS(pwritev2, WAIT_WRITE)
WAITS_AS(pwritev64v2, pwritev2, WAIT_WRITE)
WAITS_ON_FD(send, send, WAIT_WRITE)
WAITS_ON_FD(sendto, sendto, WAIT_WRITE)
WAITS_ON_FD(sendmsg, sendmsg, WAIT_WRITE)
WAITS_ON_FD(sendmmsg, sendmmsg, WAIT_WRITE)
WAITS(sendfile, WAIT_WRITE)
WAITS_AS(sendfile64, sendfile, WAIT_WRITE)
WAITS(splice, WAIT_WRITE)
WAITS(copy_file_range, WAIT_WRITE)
WAITS(mq_send, WAIT_WRITE)
WAITS(mq_timedsend, WAIT_WRITE)
WAITS(msgsnd, WAIT_WRITE)

WAITS(open, WAIT_FILE)
WAITS_AS(open64, open, WAIT_FILE)
WAITS_AS(__open_2, open, WAIT_FILE)
WAITS_AS(__open64_2, open, WAIT_FILE)
WAITS(openat, WAIT_FILE)
WAITS_AS(openat64, openat, WAIT_FILE)
WAITS_AS(__openat_2, openat, WAIT_FILE)
WAITS_AS(__openat64_2, openat, WAIT_FILE)
WAITS(creat, WAIT_FILE)
WAITS_AS(creat64, creat, WAIT_FILE)
WAITS(fsync, WAIT_FILE)
WAITS(fdatasync, WAIT_FILE)
WAITS(sync, WAIT_FILE)
WAITS(syncfs, WAIT_FILE)
WAITS(msync, WAIT_FILE)
WAITS(sync_file_range, WAIT_FILE)
WAITS(fallocate, WAIT_FILE)
WAITS_AS(fallocate64, fallocate, WAIT_FILE)
WAITS(posix_fallocate, WAIT_FILE)
WAITS_AS(posix_fallocate64, posix_fallocate, WAIT_FILE)

static bool waits_for_lock(long command) {
    return (int)command == F_SETLKW || (int)command == F_OFD_SETLKW;
}

WAITS(flock, WAIT_FILE_LOCK)
WAITS(lockf, WAIT_FILE_LOCK)
WAITS_AS(lockf64, lockf, WAIT_FILE_LOCK)
WAITS_IF(fcntl, fcntl, WAIT_FILE_LOCK, waits_for_lock(b))
WAITS_IF(fcntl64, fcntl, WAIT_FILE_LOCK, waits_for_lock(b))

WAITS(getaddrinfo, WAIT_RESOLVE)
WAITS(getnameinfo, WAIT_RESOLVE)
WAITS(gethostbyname, WAIT_RESOLVE)
