#include "analyzer/attach/obstacles.h"

#include "analyzer/attach/stubs.h"
#include "analyzer/attach/world.h"
#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { START_US = 2000000, TURN_US = 5000000, RETRY_US = 2000, SECCOMP_STRICT = 1 };

/* What a user can do where nothing else helps. */
static const char *last_resort(enum visit visit) {
    return visit == VISIT_SCAN ? "record the retention event and let it exit" : "start the program with `analyzer run`";
}

static bool explain_refusal(const char *status, enum visit visit, GError **error) {
    g_autofree char *scope = NULL;
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL);
    if (proc_status_user(status) != (long)geteuid())
        return error_set(error,
                         "it belongs to another user (uid %ld); run the analyzer as that user, or with CAP_SYS_PTRACE",
                         proc_status_user(status));
    if (scope && *scope == '3')
        return error_set(error, "Yama forbids all ptrace (kernel.yama.ptrace_scope is 3); %s", last_resort(visit));
    if (scope && *scope != '0')
        return error_set(error, "Yama forbids ptrace (kernel.yama.ptrace_scope is %c); use sudo, %sor set that to 0",
                         *scope,
                         visit == VISIT_SCAN && *scope == '1' ? "start the program with LIBPROF_ALLOW_SCAN=1, " : "");
    return error_set(error,
                     "it may not be traced: it is not dumpable, has more rights, or a security policy forbids it; "
                     "run the analyzer with CAP_SYS_PTRACE, or %s",
                     last_resort(visit));
}

/* Opening its memory takes the same right as ptrace. */
static bool may_trace(const struct target *target, int tid, const char *status, enum visit visit, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/mem", target->pid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (errno != EACCES && errno != EPERM) || explain_refusal(status, visit, error);
    close(fd);
    uint64_t tracer = proc_status_number(status, "TracerPid", 10);
    return !tracer || error_set(error, "pid %d is tracing it already; detach that debugger first", (int)tracer);
}

/* A container's filter allows the usual calls, and so does one that the analyzer has inherited too. */
static bool has_own_filter(const char *status, const char *own_status) {
    uint64_t mode = proc_status_number(status, "Seccomp", 10);
    uint64_t filters = proc_status_number(status, "Seccomp_filters", 10) ?: mode != 0;
    uint64_t usual =
        proc_status_number(own_status, "Seccomp_filters", 10) ?: proc_status_number(own_status, "Seccomp", 10) != 0;
    bool is_contained = proc_status_number(status, "NStgid", 10) != proc_status_number(status, "Tgid", 10);
    return mode == SECCOMP_STRICT || filters > usual + (is_contained && !proc_status_number(status, "NoNewPrivs", 10));
}

/* A filter that root has put on a process under libprof allows the library's calls already. */
static bool check_filter(const char *status, const char *own_status, enum visit visit, GError **error) {
    if (visit == VISIT_ATTACH_TRUSTING_SECCOMP || !has_own_filter(status, own_status) ||
        (visit == VISIT_SCAN && !proc_status_number(status, "NoNewPrivs", 10)))
        return true;
    return error_set(error, "its seccomp filter might kill it for libprof's system calls; %s",
                     visit == VISIT_SCAN ? last_resort(visit) : "if you know that it allows them, add --trust-seccomp");
}

static bool check_threads(const struct target *target, enum visit visit, GError **error) {
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    g_autofree char *own_status = proc_read(getpid(), getpid(), "status", NULL);
    bool is_alive = false;
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = proc_read(target->pid, *tid, "status", NULL);
        if (strchr("ZX", proc_status_state(status)))
            continue;
        is_alive = true;
        if (proc_status_number(status, "Tgid", 10) != (uint64_t)target->pid)
            return error_set(error, "it is a thread; attach to its process, %d",
                             (int)proc_status_number(status, "Tgid", 10));
        if (!may_trace(target, *tid, status, visit, error) || !check_filter(status, own_status, visit, error))
            return false;
        if (strstr(status, "\nx86_Thread_features:\tshstk"))
            return error_set(error, "it has a shadow stack, which forbids the calls that the analyzer makes; %s",
                             last_resort(visit));
    }
    return is_alive || error_set(error, "there is no such process");
}

static bool check_program(const struct target *target, GError **error) {
    static const char *const causes[] = {
        [PROGRAM_STATIC] = "it is statically linked, so no library can be loaded into it; link it dynamically",
        [PROGRAM_OTHER_CPU] = "it is built for another architecture; build it for x86-64",
        [PROGRAM_OTHER_LIBC] = "it is built for another C library, such as musl; build it for glibc",
    };
    char interpreter[PROGRAM_LINE_BYTES] = "";
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", target->tid);
    g_autofree char *name = g_file_read_link(path, NULL);
    enum program_kind kind = program_inspect(AT_FDCWD, path, interpreter);
    bool is_loader = name && strstr(name, "/ld-linux");
    return is_loader || !causes[kind] || error_set(error, "%s", causes[kind]);
}

/* The library reads it, and may have to be loaded through it. */
static bool check_root(const struct target *target, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/%d/root/proc", target->tid);
    struct statfs found;
    return (statfs(path, &found) == 0 && found.f_type == PROC_SUPER_MAGIC) ||
           error_set(error, "it has no /proc under its root, as after chroot; mount one there");
}

/* An analyzer that has just been killed may still be leaving. */
static bool take_turn(struct target *target, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/%d", target->pid);
    target->lock_fd = open(path, O_RDONLY | O_CLOEXEC);
    for (int64_t end_us = g_get_monotonic_time() + TURN_US;
         target->lock_fd >= 0 && flock(target->lock_fd, LOCK_EX | LOCK_NB) != 0; g_usleep(RETRY_US))
        if (g_get_monotonic_time() > end_us)
            return error_set(error,
                             "another analyzer is attached to it, or scans it; read its result with analyzer --pid");
    return true;
}

/* A program that has just started may not have its libraries yet. */
static bool await_start(struct target *target, enum visit visit, GError **error) {
    for (int64_t end_us = g_get_monotonic_time() + START_US; g_get_monotonic_time() < end_us; g_usleep(RETRY_US)) {
        if (!check_threads(target, visit, error))
            return false;
        if (!target_refresh(target))
            return error_set(error, "it has ended, has started another program, or is a thread of the kernel");
        if (!check_program(target, error))
            return false;
        if (target_find_in_glibc(target, "__errno_location"))
            return true;
    }
    return error_set(error, "it has not loaded glibc, which libprof needs; link it with glibc");
}

bool obstacles_check(struct target *target, enum visit visit, GError **error) {
    return take_turn(target, error) && await_start(target, visit, error) && check_root(target, error) &&
           (stubs_find(target) || error_set(error, LIBRARY_OTHER_BUILD)) && world_await_calm(target, error);
}
