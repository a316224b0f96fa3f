/* Starting programs and children, and waiting for their end. */
#include "rows.h"

#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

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

MAIN(CASE(programs), CASE(children))
