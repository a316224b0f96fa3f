/* An open takes the lowest free number, which another thread may be about to dup2 over, and a close drops the
 * process's fcntl locks on that file. So only a process's sole thread opens files itself, with signals blocked.
 * Otherwise a helper thread does the work with an empty descriptor table of its own, while the caller waits.
 *
 * A thread, unlike a process, sends no SIGCHLD, is no child to wait for, dies with an exec and has the same /proc/self.
 * It is made as pthread_create makes one, which is what emulators and sandboxes know. It runs on the caller's stack,
 * blocks every signal, and has gone when the caller goes on, so unshare and setns find the threads that they expect. */
#include "preload/sys/private_fds.h"

#include "common/files.h"
#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/cpu.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum {
    RANGE_UNSHARE = 2,
    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                   CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
    CALLER_STACK_BYTES = 512, /* for its frames while it waits */
    SPINS = 32,
    MOST_YIELDS = 10000, /* a tracer may be slow to reap the helper */
    FEW_DESCRIPTORS = 256,
    PATIENCE_S = 2,
};

static struct {
    const char *single_threaded; /* or NULL */
    long hidden_threads;         /* an emulator's own */
    bool uses_clone3;            /* in pthread_create */
    bool is_trusted, started_filtered, started_sandboxed, has_own_filter, under_valgrind, shares_descriptors;
    bool lacks_close_range;
} known;

static WIPED unsigned helper_count;
static WIPED uint32_t copy_count; /* helpers that hold copies of the host's descriptors; a futex */

static THREAD_LOCAL enum place { OUTSIDE, ON_SOLE_THREAD, ON_HELPER } place;
static THREAD_LOCAL uint32_t switches;
static THREAD_LOCAL bool others_are_stopped;

struct job {
    void (*help)(struct job *); /* for cpu_start_thread */
    private_fds_work *work;
    void *argument;
    bool copies_table;
    bool is_awaited; /* by other threads, if they close a file */
    long result;
    int tid; /* the kernel sets it, and clears it at the end */
};

bool private_fds_is_sandboxed(void) {
    return SYS(prctl, PR_GET_SECCOMP) != 0 && SYS(prctl, PR_GET_NO_NEW_PRIVS) != 0;
}

static long count_tasks(void) {
    struct stat status = {0};
    return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) < 0 ? 0 : (long)status.st_nlink - 2;
}

static bool is_single_threaded(void) {
    return known.single_threaded && PEEK(*known.single_threaded);
}

void private_fds_init(const char *single_threaded, bool is_trusted) {
    known.single_threaded = single_threaded;
    known.hidden_threads = is_single_threaded() && !is_trusted ? MAX(count_tasks() - 1, 0) : 0;
    const char *minor = strchr(gnu_get_libc_version(), '.') + 1;
    known.uses_clone3 = text_read_number(&minor, 10) >= CPU_CLONE3_GLIBC;
    known.is_trusted = is_trusted;
    known.started_filtered = SYS(prctl, PR_GET_SECCOMP) != 0;
    known.started_sandboxed = private_fds_is_sandboxed();
    /* It keeps descriptors of its own in the table, and ends the program at a clone that it does not know. */
    for (char **entry = environ; entry && *entry; entry++)
        known.under_valgrind |= !strncmp(*entry, "LD_PRELOAD=", 11) && strstr(*entry, "/vgpreload_core-");
}

/* The filter may be for all threads, and so reach a helper. */
void private_fds_note_filter(void) {
    __atomic_store_n(&known.has_own_filter, true, __ATOMIC_SEQ_CST);
    for (unsigned yields = 0; __atomic_load_n(&helper_count, __ATOMIC_SEQ_CST) && yields < 100 * MOST_YIELDS; yields++)
        SYS(sched_yield);
}

void private_fds_note_sharing(void) {
    STORE(known.shares_descriptors, true);
}

void private_fds_note_alone(bool is_alone) {
    others_are_stopped = is_alone;
}

long private_fds_switches(void) {
    return switches;
}

/* 0 if it is not known. */
static long count_threads(void) {
    return is_single_threaded() ? 1 : MAX(count_tasks() - known.hidden_threads, 0);
}

static void count_copy(const struct job *job, int change) {
    if (job->is_awaited && ADD(copy_count, change) == 0)
        SYS(futex, &copy_count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void close_copy(const char *name, void *folder_fd) {
    long fd = (long)text_read_number(&name, 10);
    if (fd != *(const long *)folder_fd)
        SYS(close, fd);
}

static void close_copies(void) {
    SYS(close, 0); /* the table may be full */
    long folder_fd = SYS(openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
    if (folder_fd < 0)
        return;
    files_list((int)folder_fd, close_copy, &folder_fd);
    SYS(close, folder_fd);
}

static void help(struct job *job) {
    if (job->copies_table) {
        close_copies();
        count_copy(job, -1);
    } else {
        count_copy(job, 1); /* the kernel copies the first 64 before it closes them */
        long error = SYS(close_range, 0, ~0U, RANGE_UNSHARE);
        count_copy(job, -1);
        if (error && error != -ENOMEM)
            STORE(known.lacks_close_range, true);
        if (error)
            return;
    }
    job->result = job->work(job->argument);
}

/* This frame and the helper's share the stack, so it calls nothing deep. */
static OUT_OF_LINE void start_and_await(struct job *job, bool by_clone3) {
    uintptr_t top = (cpu_stack_pointer() - CALLER_STACK_BYTES) & ~(uintptr_t)15;
    struct cpu_clone clone = {.flags = THREAD_FLAGS | (job->copies_table ? 0 : CLONE_FILES),
                              .child_tid = (uintptr_t)&job->tid,
                              .parent_tid = (uintptr_t)&job->tid,
                              .stack = top - CALLER_STACK_BYTES,
                              .stack_bytes = CALLER_STACK_BYTES,
                              .tls = cpu_thread_pointer()};
    if (job->copies_table)
        count_copy(job, 1);
    long tid = by_clone3 ? cpu_start_thread((uintptr_t)&clone, sizeof(clone), 0, 0, 0, SYS_clone3, job) : -ENOSYS;
    if (tid == -ENOSYS)
        tid = cpu_start_thread(CPU_CLONE_ARGUMENTS(clone, top), SYS_clone, job);
    if (tid <= 0 && job->copies_table)
        count_copy(job, -1);
    if (tid <= 0)
        return;
    while (LOAD(job->tid))
        SYS(futex, &job->tid, FUTEX_WAIT, tid);
    long pid = SYS(getpid);
    for (unsigned tries = 0; tries < MOST_YIELDS && SYS(tgkill, pid, tid, 0) == 0; tries++)
        if (tries >= SPINS)
            SYS(sched_yield);
}

static long read_switches(void) {
    struct rusage usage = {0};
    SYS(getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* A tracer may have stopped the helper, so the wait has a limit. */
long private_fds_after_close(long result) {
    uint32_t count = __atomic_load_n(&copy_count, __ATOMIC_SEQ_CST);
    if (LIKELY(!count))
        return result;
    long before = read_switches();
    for (long error = 0; count && (!error || error == -EAGAIN || error == -EINTR); count = LOAD(copy_count))
        error = SYS(futex, &copy_count, FUTEX_WAIT_PRIVATE, count, &(struct timespec){.tv_sec = PATIENCE_S});
    switches += (uint32_t)(read_switches() - before);
    return result;
}

/* A filter that the process started under has let it make its threads, but may kill for close_range. One that came
 * later may kill for anything. */
static long run_on_helper(struct job *job, long thread_count, bool insists) {
    bool is_filtered = !known.is_trusted && SYS(prctl, PR_GET_SECCOMP) != 0;
    bool is_sandboxed = is_filtered && private_fds_is_sandboxed();
    if (known.under_valgrind || __atomic_load_n(&known.has_own_filter, __ATOMIC_SEQ_CST) ||
        (is_filtered && !known.started_filtered) || (is_sandboxed && (!known.started_sandboxed || thread_count < 2)))
        return PRIVATE_FDS_REFUSED;
    bool has_close_range = !is_sandboxed && !PEEK(known.lacks_close_range);
    /* qemu's fork leaves its lock on making threads held in the child. */
    if (!insists && (!has_close_range || known.hidden_threads))
        return PRIVATE_FDS_REFUSED;
    long before = read_switches();
    bool by_clone3 = known.uses_clone3 && is_filtered;
    job->is_awaited = thread_count != 1;
    job->result = PRIVATE_FDS_REFUSED;
    place = ON_HELPER;
    if (has_close_range)
        start_and_await(job, by_clone3);
    job->copies_table = insists && job->result == PRIVATE_FDS_REFUSED;
    if (job->copies_table)
        start_and_await(job, by_clone3);
    switches += (uint32_t)(read_switches() - before);
    return job->result;
}

static long run(private_fds_work *work, void *argument, bool insists) {
    if (place != OUTSIDE)
        return work(argument);
    uint64_t all = UINT64_MAX;
    uint64_t mask = 0;
    bool is_masked = SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(all)) == 0;
    long thread_count = count_threads();
    bool is_alone = (thread_count == 1 || others_are_stopped) && !LOAD(known.shares_descriptors);
    place = ON_SOLE_THREAD;
    long result = is_alone ? work(argument) : PRIVATE_FDS_REFUSED;
    if (is_masked && (!is_alone || result == -EMFILE)) {
        ADD(helper_count, 1);
        long helped =
            run_on_helper(&(struct job){.help = help, .work = work, .argument = argument}, thread_count, insists);
        ADD(helper_count, -1);
        result = helped == PRIVATE_FDS_REFUSED ? result : helped;
    }
    place = OUTSIDE;
    if (is_masked)
        SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
    return result;
}

long private_fds_run(private_fds_work *work, void *argument) {
    return run(work, argument, false);
}

long private_fds_insist(private_fds_work *work, void *argument) {
    return run(work, argument, true);
}

struct search {
    const struct stat *file;
    bool is_locked;
};

static void look_for_lock(const char *name, void *context) {
    struct search *search = context;
    long fd = (long)text_read_number(&name, 10);
    struct stat status = {0};
    struct flock lock = {.l_type = F_WRLCK};
    if (SYS(fstat, fd, &status) == 0 && status.st_ino == search->file->st_ino && status.st_dev == search->file->st_dev)
        search->is_locked |= SYS(fcntl, fd, F_OFD_GETLK, &lock) != -EBADF && lock.l_type != F_UNLCK;
}

/* A process has fcntl locks only on files that it has open. With many of those, a helper is quicker than a search. */
static bool may_hold_lock(const struct stat *file) {
    struct search search = {file, false};
    struct stat status = {0};
    long folder_fd = SYS(openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return true;
    SYS(fstat, folder_fd, &status);
    search.is_locked = status.st_size > FEW_DESCRIPTORS && !known.under_valgrind && !known.has_own_filter &&
                       !private_fds_is_sandboxed();
    if (!search.is_locked)
        files_list((int)folder_fd, look_for_lock, &search);
    SYS(close, folder_fd);
    return search.is_locked;
}

long private_fds_open(int folder_fd, const char *path, int flags, const struct stat *file) {
    return place != ON_HELPER && may_hold_lock(file) ? -EMFILE : SYS(openat, folder_fd, path, flags);
}
