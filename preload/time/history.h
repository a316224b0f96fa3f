/* Divides the totals among the periods of the run, so that a report can be cut afterwards.
 *
 * A period stores the total of each amount that accumulates (a flow), the rows that gained most, and for the remaining
 * rows the largest sums by site. The library has no thread of its own, so whichever of the host's threads enters a
 * wrapper when a period is due ends it, and only while that work has taken under 1/700 of the time. When the periods
 * run out, the two shortest neighbours are merged.
 *
 * Only the rows that may have gained are read (state/changes.h). If they are many, that survey goes on in later calls,
 * a bounded step in each. */
#pragma once

#include "preload/sys/ledger.h"

/* Written under the slow-path lock. */
extern HIDDEN struct history_times {
    uint64_t due_ns;    /* of the open period's end, or of the survey's next step */
    uint64_t spread_ns; /* a time that began before this concerns a closed period */
} history_times;

void history_init(void);

void history_close_slowly(uint64_t idle_since_ns);

/* Ends the open period if that is due. The thread has been in one call from `since_ns` on. */
INLINE void history_note_time(uint64_t since_ns, uint64_t now_ns) {
    if (UNLIKELY(now_ns >= PEEK(history_times.due_ns)))
        history_close_slowly(since_ns);
}

/* The same for a caller that has not read the clock. */
void history_note_activity(void);

void history_spread_slowly(const struct ledger_record *row, uint64_t amount, uint64_t since_ns, uint64_t until_ns);

/* Gives earlier periods their part of a time that the row is about to gain. */
INLINE void history_spread(const struct ledger_record *row, uint64_t amount, uint64_t since_ns, uint64_t until_ns) {
    enum { LEAST_NS = 1000000 };
    if (UNLIKELY(until_ns > since_ns + LEAST_NS) && since_ns + LEAST_NS < PEEK(history_times.spread_ns))
        history_spread_slowly(row, amount, since_ns, until_ns);
}

/* For the profile that is about to be written. Needs the slow-path lock. */
void history_note_end(void);
