/* Calls that may wait for a descriptor, a file or a name, with their fortified and 64-bit names. */
#include "preload/hooks/wrapper.h"
#include "preload/sys/private_fds.h"
#include "preload/waits/channels.h"

#include <fcntl.h>

WAITS(poll, WAIT_POLL)
WAITS_AS(__poll_chk, poll, WAIT_POLL)
WAITS(select, WAIT_POLL)
WAITS(epoll_wait, WAIT_POLL)

WAITS(accept, WAIT_ACCEPT)
WAITS(accept4, WAIT_ACCEPT)
WAITS(connect, WAIT_CONNECT)

ANY_WRAPPER(socketpair) {
    long result = ANY_REAL(socketpair)(ANY_ARGUMENTS);
    if ((int)result == 0 && PEEK(process.events) & EVENT_BLOCKING)
        channels_note_pair((const int *)d);
    return result;
}

TRANSFERS(read, WAIT_READ)
TRANSFERS_AS(__read_chk, read, WAIT_READ)
TRANSFERS(readv, WAIT_READ)
WAITS(pread, WAIT_READ)
WAITS_AS(pread64, pread, WAIT_READ)
WAITS_AS(__pread_chk, pread, WAIT_READ)
WAITS_AS(__pread64_chk, pread, WAIT_READ)
WAITS(preadv, WAIT_READ)
WAITS_AS(preadv64, preadv, WAIT_READ)
WAITS(preadv2, WAIT_READ)
WAITS_AS(preadv64v2, preadv2, WAIT_READ)
TRANSFERS(recv, WAIT_READ)
TRANSFERS_AS(__recv_chk, recv, WAIT_READ)
TRANSFERS(recvfrom, WAIT_READ)
WAITS_WITH_SEVEN(__recvfrom_chk, recvfrom, WAIT_READ, ON_DESCRIPTOR(a))
TRANSFERS(recvmsg, WAIT_READ)
TRANSFERS(recvmmsg, WAIT_READ)
TRANSFERS(eventfd_read, WAIT_READ)
WAITS(mq_receive, WAIT_READ)
WAITS(mq_timedreceive, WAIT_READ)
WAITS(msgrcv, WAIT_READ)

TRANSFERS(write, WAIT_WRITE)
TRANSFERS(writev, WAIT_WRITE)
WAITS(pwrite, WAIT_WRITE)
WAITS_AS(pwrite64, pwrite, WAIT_WRITE)
WAITS(pwritev, WAIT_WRITE)
WAITS_AS(pwritev64, pwritev, WAIT_WRITE)
WAITS(pwritev2, WAIT_WRITE)
WAITS_AS(pwritev64v2, pwritev2, WAIT_WRITE)
TRANSFERS(send, WAIT_WRITE)
TRANSFERS(sendto, WAIT_WRITE)
TRANSFERS(sendmsg, WAIT_WRITE)
TRANSFERS(sendmmsg, WAIT_WRITE)
TRANSFERS(sendfile, WAIT_WRITE)
TRANSFERS_AS(sendfile64, sendfile, WAIT_WRITE)
WAITS_IF(splice, splice, WAIT_WRITE, ON_DESCRIPTOR(c), true)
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

__typeof__(private_fds_insist) *const libprof_private_fds = private_fds_insist;

#define CLOSES(name)                                                                                                   \
    ANY_WRAPPER(name) {                                                                                                \
        return private_fds_after_close(ANY_REAL(name)(ANY_ARGUMENTS));                                                 \
    }

CLOSES(close)
CLOSES(dup2)
CLOSES(dup3)

static bool waits_for_lock(long command) {
    return (int)command == F_SETLKW || (int)command == F_OFD_SETLKW;
}

TRANSFERS(flock, WAIT_FILE_LOCK)
TRANSFERS(lockf, WAIT_FILE_LOCK)
TRANSFERS_AS(lockf64, lockf, WAIT_FILE_LOCK)
WAITS_IF(fcntl, fcntl, WAIT_FILE_LOCK, ON_DESCRIPTOR(a), waits_for_lock(b))
WAITS_IF(fcntl64, fcntl, WAIT_FILE_LOCK, ON_DESCRIPTOR(a), waits_for_lock(b))

WAITS(getaddrinfo, WAIT_RESOLVE)
WAITS_WITH_SEVEN(getnameinfo, getnameinfo, WAIT_RESOLVE, ON_NOTHING)
WAITS(gethostbyname, WAIT_RESOLVE)
