/* Stops the other threads as the process ends, each at a point where every block that it has is on record.
 *
 * It uses the signal with which glibc spreads setuid. No program can handle, block or wait for that one. */
#pragma once

#include "include/ledger.h"
#include "preload/sys/arena.h"
#include "preload/sys/cpu.h"

#include <ucontext.h>

/* A system call in which the kernel showed a thread asleep. */
struct sleeping_call {
    uintptr_t number, arguments[6], sp, pc;
};

struct stopped {
    uint32_t state;
    int tid;
    struct sleeping_call call; /* just before it was asked to stop; `pc` is 0 if there was none */

    /* Written by the thread as it stops. */
    struct registers registers;
    struct cpu_saved saved;
    uintptr_t handle;
    struct range stack, signal_stack;

    struct stopped *next;
};

/* Returns SCAN_DONE, or why not all could be stopped. The caller has blocked its signals and does not hold the
 * slow-path lock, whose waiters cannot be stopped. Only one thread may call it, and stop_release must follow either
 * way. */
enum ledger_scan stop_others(void);

/* In a process that goes on, the analyzer has stopped the threads. The list, or NULL, stands until the next call. */
void stop_use_stopped(struct stopped *first);

/* The next stopped thread, or with NULL the first. */
const struct stopped *stop_next(const struct stopped *previous);

void stop_release(void);

/* Sleeps until the scan is over. For a thread that is not inside the allocator. */
void stop_await_scan(void);

/* Whether this thread, interrupted at `pc`, must go on before a scan. While realloc runs, say, the block that it moves
 * has no record, and so what that block points to would look lost. */
bool stop_is_mid_record(uintptr_t pc);

/* For the end of a sample's handler. If the sample has interrupted a call, as it may after SIGCONT or before Linux 5.9,
 * the call's wrapper then makes it again. */
void stop_note_cut_call(const ucontext_t *context);
