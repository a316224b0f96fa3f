/* The analyzer's end when it runs out of memory. */
#pragma once

#include <glib.h>

/* Runs the guards from the newest to the oldest, says why, and exits. */
G_GNUC_NORETURN void memory_exhausted(void);

/* The exit status for that; 2 at first. */
void memory_set_status(int status);

/* Under `ulimit -v` a stack that cannot grow raises SIGSEGV, so this grows it beforehand. */
void memory_reserve_stack(void);

/* What must be done before that exit, while a scope lasts. `run` must not allocate.
 *
 *     g_auto(MemoryGuard) guard = {0};
 *     memory_guard_init(&guard, run, data); */
typedef struct memory_guard {
    void (*run)(void *data);
    void *data;
    struct memory_guard *outer;
} MemoryGuard;

void memory_guard_init(MemoryGuard *guard, void (*run)(void *data), void *data);
void memory_guard_deinit(MemoryGuard *guard);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MemoryGuard, memory_guard_deinit)
