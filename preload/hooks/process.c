/* The ways for a process image to end, or to begin, that run no handler of ours. */
#include "common/sys.h"
#include "preload/hooks/wait.h"
#include "preload/life/finish.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

REAL_DECLARE(_exit);
REAL_DECLARE(_Fork);
REAL_DECLARE(execve);
REAL_DECLARE(execv);
REAL_DECLARE(execvp);
REAL_DECLARE(execvpe);
REAL_DECLARE(fexecve);
REAL_DECLARE(execveat);
REAL_DECLARE(quick_exit);

EXPORT void _exit(int status) {
    finish_image(ENDING_EXIT, status & 0xff);
    REAL(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) {
    _exit(status);
}

static int quick_status;

static void on_quick_exit(void) {
    finish_image(ENDING_EXIT, quick_status & 0xff);
}

/* Registered first, so it runs last. It has no owner, since an owner's handlers are dropped with its destructors. */
__attribute__((constructor)) static void register_quick_exit(void) {
    extern int register_handler(void (*handler)(void), void *owner) __asm__("__cxa_at_quick_exit");
    register_handler(on_quick_exit, NULL);
}

EXPORT void quick_exit(int status) {
    quick_status = status;
    REAL(quick_exit)(status);
    __builtin_unreachable();
}

EXPORT pid_t _Fork(void) {
    threads_note_fork();
    pid_t pid = REAL(_Fork)();
    if (pid == 0)
        image_start_child();
    return pid;
}

/* Its parent leaves by libc's inner _exit. */
ANY_WRAPPER(daemon) {
    finish_image(ENDING_EXIT, 0);
    long result = ANY_REAL(daemon)(ANY_ARGUMENTS);
    finish_undo();
    return result;
}

/* A program that searches PATH by itself tries many names that are not there. */
static void before_exec(const char *path) {
    long error = path ? SYS(faccessat, AT_FDCWD, path, F_OK) : 0;
    if (error != -ENOENT && error != -ENOTDIR)
        finish_image(ENDING_EXEC, 0);
}

static int after_exec(int result) {
    finish_undo();
    return result;
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[]) {
    before_exec(path);
    return after_exec(REAL(execve)(path, arguments, environment));
}

EXPORT int execv(const char *path, char *const arguments[]) {
    before_exec(path);
    return after_exec(REAL(execv)(path, arguments));
}

EXPORT int execvp(const char *name, char *const arguments[]) {
    before_exec(NULL);
    return after_exec(REAL(execvp)(name, arguments));
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    before_exec(NULL);
    return after_exec(REAL(execvpe)(name, arguments, environment));
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[]) {
    before_exec(NULL);
    return after_exec(REAL(fexecve)(fd, arguments, environment));
}

EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const environment[], int flags) {
    before_exec(NULL);
    return after_exec(REAL(execveat)(fd, path, arguments, environment, flags));
}

enum list_form { LIST_PLAIN, LIST_SEARCHES, LIST_HAS_ENVIRONMENT };

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest) {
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
    char *const *environment = form == LIST_HAS_ENVIRONMENT ? va_arg(rest, char *const *) : environ;
    before_exec(form == LIST_SEARCHES ? NULL : path);
    return after_exec((form == LIST_SEARCHES ? REAL(execvpe) : REAL(execve))(path, arguments, environment));
}

#define EXECS_LIST(name, form)                                                                                         \
    EXPORT int name(const char *path, const char *first, ...) {                                                        \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = exec_list(form, path, first, rest);                                                               \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXECS_LIST(execl, LIST_PLAIN)
EXECS_LIST(execlp, LIST_SEARCHES)
EXECS_LIST(execle, LIST_HAS_ENVIRONMENT)
