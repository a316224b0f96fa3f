/* The calls that start a program. */
#include "preload/hooks/exec.h"

#include "common/sys.h"
#include "preload/hooks/wrapper.h"
#include "preload/life/finish.h"
#include "preload/life/foreign.h"
#include "preload/state/host.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

REAL_DECLARE(execv);
REAL_DECLARE(execve);
REAL_DECLARE(execvp);
REAL_DECLARE(execvpe);
REAL_DECLARE(fexecve);
REAL_DECLARE(syscall);

struct start {
    struct foreign program;
    const struct real *real;
    long arguments[6];
    unsigned environment_at;
    bool is_exec;                        /* else it makes a child, and returns an error number */
    const struct real *with_environment; /* if `real` takes none, its twin that does */
};

/* A program that searches PATH by itself tries many names that are not there. */
static bool is_missing(const struct foreign *program) {
    long error =
        program->searches || program->folder_fd != AT_FDCWD ? 0 : SYS(faccessat, AT_FDCWD, program->path, F_OK);
    return error == -ENOENT || error == -ENOTDIR;
}

/* Set while this thread's exec is counted, since another library's execv may come back through execve. It is a pid,
 * because a child of vfork leaves it behind in its parent. */
static THREAD_LOCAL int counted_in;

static int start_program(struct start *start) {
    struct foreign *program = &start->program;
    long *arguments = start->arguments;
    program->environment = (char *const *)arguments[start->environment_at];
    bool may_start = !is_missing(program);
    size_t room_bytes = may_start ? foreign_inspect(program, true) : 0;
    if (room_bytes)
        arguments[start->environment_at] = (long)foreign_environment(program, alloca(room_bytes));
    int outer = counted_in;
    if (start->is_exec && program->is_unprofiled) {
        counted_in = (int)SYS(getpid);
        program->is_unprofiled = counted_in != outer;
    }
    foreign_count(program, 1);
    if (start->is_exec && may_start)
        finish_for_now(ENDING_EXEC);
    any_function *real = real_function(room_bytes && start->with_environment ? start->with_environment : start->real);
    int result = (int)real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    counted_in = outer;
    if (start->is_exec)
        finish_undo();
    if (result != 0)
        foreign_count(program, -1);
    return result;
}

static int exec(const struct real *real, const char *path, char *const arguments[], char *const environment[]) {
    bool searches = real == &real_execvp || real == &real_execvpe;
    return start_program(&(struct start){.program = {.folder_fd = AT_FDCWD, .path = path, .searches = searches},
                                         .real = real,
                                         .arguments = {(long)path, (long)arguments, (long)environment},
                                         .environment_at = 2,
                                         .is_exec = true,
                                         .with_environment = searches ? &real_execvpe : &real_execve});
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[]) {
    return exec(&real_execve, path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[]) {
    return exec(&real_execv, path, arguments, environ);
}

EXPORT int execvp(const char *name, char *const arguments[]) {
    return exec(&real_execvp, name, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    return exec(&real_execvpe, name, arguments, environment);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[]) {
    return start_program(&(struct start){
        {.folder_fd = fd, .path = ""}, &real_fexecve, {fd, (long)arguments, (long)environment}, 2, true, NULL});
}

ANY_WRAPPER(execveat) {
    return start_program(&(struct start){
        {.folder_fd = (int)a, .path = (const char *)b}, &real_execveat, {ANY_ARGUMENTS}, 3, true, NULL});
}
SINCE(execveat, 34)

int exec_by_syscall(long path, long arguments, long environment) {
    return start_program(&(struct start){{.folder_fd = AT_FDCWD, .path = (const char *)path},
                                         &real_syscall,
                                         {SYS_execve, path, arguments, environment},
                                         3,
                                         true,
                                         NULL});
}

static int spawn(const struct real *real, bool searches, ANY_PARAMETERS) {
    struct foreign program = {.folder_fd = AT_FDCWD, .path = (const char *)b, .searches = searches};
    return start_program(&(struct start){program, real, {ANY_ARGUMENTS}, 5, false, NULL});
}

#define SPAWNS(id, name, mark, version, searches)                                                                      \
    VERSION_WRAPPER(id, name, mark, version) {                                                                         \
        return spawn(&real_##id, searches, ANY_ARGUMENTS);                                                             \
    }

SPAWNS(posix_spawn, posix_spawn, "@@", CPU_SPAWN_VERSION, false)
SPAWNS(posix_spawnp, posix_spawnp, "@@", CPU_SPAWN_VERSION, true)

/* These hand a file that is no program to the shell. */
#ifdef CPU_OLD_SPAWN_VERSION
SPAWNS(old_posix_spawn, posix_spawn, "@", CPU_OLD_SPAWN_VERSION, false)
SPAWNS(old_posix_spawnp, posix_spawnp, "@", CPU_OLD_SPAWN_VERSION, true)
#endif

ANY_WRAPPER(pidfd_spawn) {
    return spawn(&real_pidfd_spawn, false, ANY_ARGUMENTS);
}
SINCE(pidfd_spawn, 39)

ANY_WRAPPER(pidfd_spawnp) {
    return spawn(&real_pidfd_spawnp, true, ANY_ARGUMENTS);
}
SINCE(pidfd_spawnp, 39)

struct shell {
    struct foreign program;
    char **own_environment;
    void *room; /* not on the stack, since a handler may jump out of the call and leave `environ` there */
    size_t room_bytes;
};

static void end_shell(const struct shell *shell) {
    if (!shell->room || environ != shell->room)
        return;
    environ = shell->own_environment;
    SYS(munmap, shell->room, shell->room_bytes);
}

/* libc gives the shell `environ`, which can be changed for the time of the call only while there is no other thread. */
static long run_shell(const struct caller *caller, const struct real *real, ANY_PARAMETERS) {
    __attribute__((cleanup(end_shell))) struct shell shell = {
        {.folder_fd = AT_FDCWD, .path = "/bin/sh", .environment = environ}, environ, NULL, 0};
    shell.room_bytes = foreign_inspect(&shell.program, *host.single_threaded);
    if (shell.room_bytes && (shell.room = arena_map(shell.room_bytes)))
        environ = (char **)foreign_environment(&shell.program, shell.room);
    foreign_count(&shell.program, 1);
    return wait_call(caller, real, WAIT_CHILD, ON_NOTHING, ANY_ARGUMENTS);
}

#define RUNS_SHELL(name)                                                                                               \
    ANY_WRAPPER(name) {                                                                                                \
        return run_shell(CALLER(#name), &real_##name, ANY_ARGUMENTS);                                                  \
    }

RUNS_SHELL(system)
RUNS_SHELL(popen)

/* A list cannot be passed on, so `real` is the function's twin that takes an array. */
static int exec_list(const struct real *real, const char *path, const char *first, va_list rest) {
    va_list counted;
    size_t count = 1;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca(count * sizeof(*arguments));
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    char *const *environment = real == &real_execve ? va_arg(rest, char *const *) : environ;
    return exec(real, path, arguments, environment);
}

#define EXECS_LIST(name, twin)                                                                                         \
    EXPORT int name(const char *path, const char *first, ...) {                                                        \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = exec_list(&real_##twin, path, first, rest);                                                       \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXECS_LIST(execl, execv)
EXECS_LIST(execlp, execvp)
EXECS_LIST(execle, execve)
