/* Divides the totals among the periods of the run, so that a report can be cut afterwards.
 *
 * A period has each flow's total and the rows that gained most, and of the others the largest sums by site. As with the
 * timeline there is no thread to end one, so the host's threads do as they pass, and only while that has taken under
 * 1/700 of the time. When the periods run out, the two shortest neighbours become one. */
#pragma once

#include "preload/sys/ledger.h"

/* Written under the cold lock. */
extern HIDDEN struct history_times { uint64_t start_ns, due_ns; /* of the open period */ } history_times;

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
    if (UNLIKELY(until_ns > since_ns + LEAST_NS) && since_ns + LEAST_NS < PEEK(history_times.start_ns))
        history_spread_slowly(row, amount, since_ns, until_ns);
}

/* For the profile that is about to be written. Needs the cold lock. */
void history_note_end(void);
