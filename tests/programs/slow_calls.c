/* Preloaded after libprof, this stands in for a slow disk or peer, for calls that a test cannot make wait at will.
 * Each sleeps for 40 ms and returns a number made of its arguments. */
#include "sleepers.h"

#define SLOW(name)                                                                                                     \
    long slow_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);                                   \
    long slow_##name(long a, long b, long c, long d, long e, long f) {                                                 \
        nap_ms(40);                                                                                                    \
        return ((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f;                                                 \
    }

SLOW(pread)
SLOW(pread64)
SLOW(__pread_chk)
SLOW(__pread64_chk)
SLOW(preadv)
SLOW(preadv64)
SLOW(mq_receive)
SLOW(mq_timedreceive)
SLOW(msgrcv)
SLOW(pwrite)
SLOW(pwrite64)
SLOW(pwritev)
SLOW(pwritev64)
SLOW(copy_file_range)
SLOW(mq_send)
SLOW(mq_timedsend)
SLOW(msgsnd)
SLOW(fsync)
SLOW(fdatasync)
SLOW(sync)
SLOW(syncfs)
SLOW(msync)
SLOW(sync_file_range)
SLOW(fallocate)
SLOW(fallocate64)
SLOW(posix_fallocate)
SLOW(posix_fallocate64)
SLOW(semop)
SLOW(semtimedop)
