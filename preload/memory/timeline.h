/* Memory over time. The library has no thread of its own, so the host's threads add a point when memory has changed or
 * when they go to sleep, and only while points have taken under 1/400 of the time. However long a point took, the next
 * may follow after 40 ms plus 1/32 of the process's age.
 *
 * One more point is kept for the joint peak: the moment at which heap and mappings together were largest. */
#pragma once

#include "preload/sys/ledger.h"

/* Written under the slow-path lock. */
struct timeline_limits {
    uint64_t affordable_ns;   /* no point before this */
    int64_t joint_peak_bytes; /* a larger total moves the joint peak */
};

extern HIDDEN struct timeline_limits timeline_limits;

/* Memory has changed. */
void timeline_note_change(void);

/* The thread is about to sleep, so a change since the last point may last long. True if it took time. */
bool timeline_note_sleep(uint64_t now_ns);

/* The thread has slept. If memory has changed since the last point, that plateau gets one, at a twentieth of its time.
 */
void timeline_note_wake(uint64_t since_ns, uint64_t now_ns);

INLINE bool timeline_is_affordable(uint64_t now_ns) {
    return now_ns >= PEEK(timeline_limits.affordable_ns);
}

void timeline_move_joint_peak(int64_t heap_bytes);

/* Memory may be about to fall. The ledger's rows must still show it as it was. */
INLINE void timeline_note_fall(int64_t heap_bytes) {
    if (heap_bytes + PEEK(ledger.header->mapped_bytes) > PEEK(timeline_limits.joint_peak_bytes))
        timeline_move_joint_peak(heap_bytes);
}

/* Reads resident memory for the profile that is about to be written. Needs the slow-path lock. */
void timeline_note_end(void);
