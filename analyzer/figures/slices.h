/* Single waits, with their times and causes: what the flight recorder kept. */
#pragma once

#include "analyzer/profile/slice.h"
#include "analyzer/view/view.h"

/* What the holder or the waker was doing during a wait. */
struct cause {
    const struct thread *thread; /* NULL when it is not known */
    int32_t stack;
    int kind;        /* of its own wait; KIND_RUNNING if the stack is where it unlocked, or woke the other */
    int64_t time_ns; /* of the wait */
};

struct cause slices_cause(const struct slice *slice);

struct slow_wait {
    const struct slice *slice;
    struct cause cause;
    int64_t usual_ns;            /* of the other waits at its site */
    int64_t site_ns, site_count; /* all of them */
};

/* A new array of struct slow_wait, longest first: those that pass the filters and are not idle. A wait that was the
 * cause of another about as long is there only as that. */
GArray *slices_slowest(struct view *view);

/* Whether it is long, rare, and far above what is usual at its site. */
bool slices_is_spike(const struct slow_wait *wait);

/* From the start of the run. */
static inline int64_t slices_start_ns(const struct slice *slice) {
    return slice->thread->process->offset_ns + slice->start_ns;
}

/* The wrapped call, or else the kind of wait. */
const char *slices_call(const struct slice *slice);
