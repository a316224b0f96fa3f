#include "preload/jit/dump.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/private_fds.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

enum { RECORD_PARTS = 3 };

static struct {
    int owner_pid;   /* the process whose file this is; a forked child makes its own */
    int creator_pid; /* taken by the thread that makes it, so that a fork inherits no lock */
    int error;
    char path[PATH_MAX];
} file;

static uint64_t now_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

/* One write, so that the records of two threads never mix. Passing RLIMIT_FSIZE would raise SIGXFSZ. */
static int write_whole(long fd, const struct iovec *parts, int count) {
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    struct stat status = {0};
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (SYS(fstat, fd, &status) < 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size + size > limit.rlim_cur)
        return -EFBIG;
    long written = SYS(writev, fd, parts, count);
    return written < 0 ? (int)written : (size_t)written < size ? -ENOSPC : 0;
}

static bool make_path(int pid) {
    const char *folder = secure_getenv("JITDUMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    uint32_t salt = (uint32_t)now_ns();
    SYS(getrandom, &salt, sizeof(salt), 1 /* GRND_NONBLOCK */);
    char working[PATH_MAX] = "";
    if (*folder != '/')
        SYS(getcwd, working, sizeof(working));
    struct text path = TEXT_OVER(file.path);
    text_add(&path, working);
    text_add(&path, *working ? "/" : "");
    text_add(&path, folder);
    text_add(&path, "/jit-");
    text_add_number(&path, (uint64_t)pid);
    text_add(&path, "-");
    text_add_hex(&path, &salt, sizeof(salt));
    text_add(&path, ".dump");
    return !path.cut;
}

static long create_file(void *unused) {
    (void)unused;
    long pid = SYS(getpid);
    long fd = SYS(openat, AT_FDCWD, file.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fd;
    struct jitdump_header header = {
        JITDUMP_MAGIC, JITDUMP_VERSION, sizeof(header), MACHINE, 0, (uint32_t)pid, now_ns(), 0};
    int error = write_whole(fd, &(struct iovec){&header, sizeof(header)}, 1);
    /* Through libc, where libprof.so sees it. Not executable, since the folder may forbid that. */
    int saved_errno = errno;
    void *probe = mmap(NULL, sizeof(header), PROT_READ, MAP_PRIVATE, (int)fd, 0);
    errno = saved_errno;
    if (probe != MAP_FAILED)
        SYS(munmap, probe, sizeof(header));
    SYS(close, fd);
    return error;
}

__attribute__((constructor)) static void start(void) {
    private_fds_init(NULL, false);
}

static long run_apart(private_fds_work *work, void *argument) {
    return (&libprof_private_fds ? libprof_private_fds : private_fds_insist)(work, argument);
}

int dump_open(void) {
    int pid = (int)SYS(getpid);
    while (__atomic_load_n(&file.owner_pid, __ATOMIC_ACQUIRE) != pid) {
        if (__atomic_exchange_n(&file.creator_pid, pid, __ATOMIC_ACQUIRE) == pid) {
            SYS(sched_yield);
            continue;
        }
        file.error = make_path(pid) ? (int)run_apart(create_file, NULL) : -ENAMETOOLONG;
        __atomic_store_n(&file.owner_pid, pid, __ATOMIC_RELEASE);
    }
    return file.error;
}

static long append_parts(void *parts) {
    long fd = SYS(openat, AT_FDCWD, file.path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fd;
    int error = write_whole(fd, parts, RECORD_PARTS);
    SYS(close, fd);
    return error;
}

static int append(enum jitdump_kind kind, struct iovec body, struct iovec tail) {
    int error = body.iov_len + tail.iov_len > INT32_MAX ? -E2BIG : dump_open();
    struct jitdump_record record = {kind, (uint32_t)(sizeof(record) + body.iov_len + tail.iov_len), now_ns()};
    struct iovec parts[RECORD_PARTS] = {{&record, sizeof(record)}, body, tail};
    return error ?: (int)run_apart(append_parts, parts);
}

int dump_code(enum jitdump_kind kind, const char *name, uint64_t address, uint64_t size, uint64_t index) {
    struct jitdump_load load = {(uint32_t)SYS(getpid), (uint32_t)SYS(gettid), address, address, size, index};
    return append(kind, (struct iovec){&load, sizeof(load)}, (struct iovec){(void *)name, strlen(name) + 1});
}

int dump_lines(enum jitdump_kind kind, uint64_t address, const void *table, size_t count,
               struct dump_line (*line_at)(const void *table, size_t index)) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += sizeof(struct jitdump_line) + strlen(line_at(table, i).file ?: "") + 1;
    long buffer = size ? SYS(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1) : 0;
    if (buffer <= 0)
        return (int)buffer;
    char *cursor = (char *)buffer;
    for (size_t i = 0; i < count; i++) {
        struct dump_line line = line_at(table, i);
        struct jitdump_line entry = {line.address, line.line, 0};
        cursor = stpcpy(mempcpy(cursor, &entry, sizeof(entry)), line.file ?: "") + 1;
    }
    struct jitdump_lines head = {address, count};
    int error = append(kind, (struct iovec){&head, sizeof(head)}, (struct iovec){(void *)buffer, size});
    SYS(munmap, buffer, size);
    return error;
}
