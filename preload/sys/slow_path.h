/* The library's one lock, for everything that is not on the fast path.
 *
 * It nests, keeps errno, and blocks every signal, so its holder is never stopped by a collector's signal, cancelled,
 * or left by longjmp. The holder calls nothing of the host's. A wrapper that runs under it was called by the library
 * or by libc for it, and only forwards. A signal handler may take it.
 *
 * At the first start the holder does call dlsym, which takes the loader's lock. That could deadlock only where a
 * library's constructor starts a thread that is inside dlopen before any wrapped call. And a debugger, or a write of
 * the profile to a pipe or a hung file system, can stop the holder; others then wait at their next slow path. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>

extern HIDDEN THREAD_LOCAL unsigned slow_path_depth;

int slow_path_lock(void);
void slow_path_unlock(const int *unused);

/* Holds the lock until the end of the scope. */
#define SLOW_PATH_SCOPE()                                                                                              \
    __attribute__((cleanup(slow_path_unlock), unused)) const int slow_path_scope = slow_path_lock()

/* Calls the function under the lock, on a large stack of the library's own: the caller's may be nearly used up. */
void slow_path_run(void (*function)(void *), void *argument);

/* Drops the SIGPIPE or SIGXFSZ that the holder's own write caused, with `error` its negated error number. */
void slow_path_drop_signal_of(int error);

INLINE bool slow_path_holds_lock(void) {
    return slow_path_depth > 0;
}
