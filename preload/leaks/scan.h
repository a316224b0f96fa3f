/* The leak scan: at exit, finds the blocks that nothing points to and adds them up in the ledger. */
#pragma once

#include <stdbool.h>

struct scan_steps {
    void (*close_gates)(void); /* sends every allocation to the slow path, where it sees process.scanning */
    void (*finish)(void *);    /* called while the other threads are still stopped, and perhaps again after */
    void *argument;
};

/* `in_exit` says that the caller is one of exit's handlers. A signal handler may call it, with `in_exit` false.
 * Keeps errno. */
void scan_leaks(bool in_exit, struct scan_steps steps);
