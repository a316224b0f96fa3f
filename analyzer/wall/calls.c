/* The names of the system calls that a thread may sleep in. */
#include "analyzer/base/words.h"
#include "analyzer/wall/remote.h"

#include <sys/syscall.h>

#define CALL(name) [SYS_##name] = #name

// clang-format off
static const char *const names[] = {
    CALL(read), CALL(write), CALL(readv), CALL(writev), CALL(pread64),
    CALL(pwrite64), CALL(preadv), CALL(pwritev), CALL(openat), CALL(close),
    CALL(ioctl), CALL(fcntl), CALL(flock), CALL(fsync), CALL(fdatasync),
    CALL(sync), CALL(syncfs), CALL(msync), CALL(fallocate), CALL(ftruncate),
    CALL(getdents64), CALL(unlinkat), CALL(linkat), CALL(mkdirat), CALL(renameat2),
    CALL(statx), CALL(newfstatat), CALL(futex), CALL(nanosleep), CALL(clock_nanosleep),
    CALL(ppoll), CALL(pselect6), CALL(epoll_pwait), CALL(accept), CALL(accept4),
    CALL(connect), CALL(recvfrom), CALL(recvmsg), CALL(recvmmsg), CALL(sendto),
    CALL(sendmsg), CALL(sendmmsg), CALL(sendfile), CALL(splice), CALL(wait4),
    CALL(waitid), CALL(clone), CALL(execve), CALL(rt_sigsuspend), CALL(rt_sigtimedwait),
    CALL(semop), CALL(semtimedop), CALL(msgrcv), CALL(msgsnd), CALL(mmap),
    CALL(munmap), CALL(mremap), CALL(mprotect), CALL(madvise), CALL(brk),
    CALL(io_getevents), CALL(io_submit), CALL(getrandom), CALL(membarrier), CALL(sched_yield),
    CALL(restart_syscall),
#ifdef SYS_poll
    CALL(open), CALL(stat), CALL(lstat), CALL(unlink), CALL(rename), CALL(mkdir), CALL(poll), CALL(select),
    CALL(epoll_wait), CALL(pause), CALL(vfork),
#endif
    /* Every architecture has these numbers, but older headers lack them. */
    [426] = "io_uring_enter", [435] = "clone3", [441] = "epoll_pwait2", [449] = "futex_waitv", [455] = "futex_wait",
};
// clang-format on

const char *remote_call_name(long number) {
    const char *name = number < 0 ? "page fault" : (size_t)number < G_N_ELEMENTS(names) ? names[number] : NULL;
    g_autofree char *unnamed = name ? NULL : g_strdup_printf("system call %ld", number);
    return words_intern_exact(name ?: unnamed);
}
