/* Threads that may never go on, though they are in no cycle and others may still run. docs/waits.md states the rules.
 */
#pragma once

#include "analyzer/causes/hangs.h"

enum stuck_reason {
    STUCK_BEHIND_ENDED,  /* the thread that it waits for has ended */
    STUCK_BEHIND_HOLDER, /* its lock's holder has gone on with other things */
    STUCK_WITH_ALL,      /* every thread of its process waits for another */
    STUCK_WITHOUT_WAKER, /* no thread that still runs has ever woken it */
};

struct stuck {
    const struct thread *thread;
    enum stuck_reason reason;
};

/* At most one for a process: the thread that best shows why. Its `thread` is NULL if there is none. */
struct stuck stuck_in_process(struct view *view, const struct hangs *hangs, const struct process *process);
