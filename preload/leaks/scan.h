/* The leak scan: at exit, finds the blocks that nothing points to and adds them up in the ledger.
 *
 * It stops the other threads with the signal by which glibc spreads setuid, restarts the calls that this cuts short,
 * and floods the graph of blocks from the roots. */
#pragma once

#include "preload/leaks/stop.h"

/* `in_exit` says that the caller is one of exit's handlers. A signal handler may call it, with `in_exit` false.
 * `finish` is called while the other threads are still stopped, and perhaps again after. Keeps errno. */
void scan_leaks(bool in_exit, void (*finish)(void *), void *argument);

/* The same, with retention and a census, for a process that goes on. A copy of it does the search. The analyzer has
 * stopped every thread, the caller's too, outside the library. False if the process is ending. */
bool scan_running(struct stopped *threads, uint64_t stopped_ns);

/* Waits for that copy, and ends it first if it is still at work. */
void scan_reap(void);

struct scan_usage {
    long faults, rss_kib;
};

/* What the reaped copies used, which the kernel counts with the program's own children. */
struct scan_usage scan_reaped_usage(void);
