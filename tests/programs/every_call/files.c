/* Reading, writing, flushing and locking files. */
#include "rows.h"

#include <sys/file.h>
#include <sys/sendfile.h>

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

MAIN(CASE(files), CASE(all_files), CASE(file_locks))
