/* The ways for a process image to end, or to begin, that run no handler of ours. */
#include "preload/hooks/wrapper.h"
#include "preload/life/child.h"
#include "preload/life/finish.h"
#include "preload/life/threads.h"
#include "preload/sys/private_fds.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

REAL_DECLARE(clone);

#define EXITS(name)                                                                                                    \
    REAL_DECLARE(name);                                                                                                \
    EXPORT void name(int status) {                                                                                     \
        finish_image(ENDING_EXIT, status & 0xff);                                                                      \
        REAL(name)(status);                                                                                            \
        __builtin_unreachable();                                                                                       \
    }

EXITS(_exit)
EXITS(_Exit)

static int quick_status;

static void on_quick_exit(void) {
    finish_image(ENDING_EXIT, quick_status & 0xff);
}

/* Registered first, so it runs last. It has no owner, since an owner's handlers are dropped with its destructors. */
__attribute__((constructor)) static void register_quick_exit(void) {
    extern int register_handler(void (*handler)(void), void *owner) __asm__("__cxa_at_quick_exit");
    register_handler(on_quick_exit, NULL);
}

#define EXITS_QUICKLY(id, mark, version)                                                                               \
    VERSION_WRAPPER(id, quick_exit, mark, version) {                                                                   \
        quick_status = (int)a;                                                                                         \
        return ANY_REAL(id)(ANY_ARGUMENTS);                                                                            \
    }

/* The old one runs the destructors of thread-locals. */
EXITS_QUICKLY(quick_exit, "@@", "GLIBC_2.24")
EXITS_QUICKLY(old_quick_exit, "@", CPU_OLD_QUICK_EXIT_VERSION)

ANY_WRAPPER(_Fork) {
    threads_note_fork();
    pid_t pid = (pid_t)ANY_REAL(_Fork)(ANY_ARGUMENTS);
    if (pid == 0)
        child_start();
    return pid;
}
SINCE(_Fork, 34)

struct cloned {
    int (*function)(void *);
    void *argument;
};

/* When the function returns, libc ends the child by an inline system call. */
static int run_cloned(void *argument) {
    const struct cloned *cloned = argument;
    child_enter();
    int status = cloned->function(cloned->argument);
    finish_image(ENDING_EXIT, status & 0xff);
    return status;
}

/* The last three are junk unless a flag asks for them. */
EXPORT int wrap_clone(int (*function)(void *), void *stack, int flags, void *argument, long e, long f,
                      long g) __asm__("clone");
int wrap_clone(int (*function)(void *), void *stack, int flags, void *argument, long e, long f, long g) {
    struct cloned cloned = {function, argument};
    if (flags & CLONE_FILES)
        private_fds_note_sharing();
    if (!function || flags & (CLONE_VM | CLONE_SETTLS))
        return REAL(clone)(function, stack, flags, argument, e, f, g);
    threads_note_fork();
    return REAL(clone)(run_cloned, stack, flags, &cloned, e, f, g);
}

/* Its parent leaves by libc's inner _exit. */
ANY_WRAPPER(daemon) {
    finish_for_now(ENDING_EXIT);
    long result = ANY_REAL(daemon)(ANY_ARGUMENTS);
    finish_undo();
    return result;
}
