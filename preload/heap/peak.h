/* The heap's peak, with no shared write on the fast path.
 *
 * A thread keeps its net change in live bytes as a private balance, and adds that to the shared total when it exceeds a
 * limit, the thread's batch. A peak can only end at a free, so each free first compares the shared total plus its own
 * balance with the peak. A site saves its live bytes when it first changes after a new peak, so a new peak copies
 * nothing.
 *
 * A thread that goes to sleep publishes its balance and gives up its batch. While only one thread has a batch the peak
 * is exact; otherwise the sum of the batches is recorded as its error bound. */
#pragma once

#include "preload/state/thread.h"

void peak_publish(struct thread *thread);
void peak_raise(struct thread *thread);

/* Counts a free that takes the balance past the batch. */
void peak_fall(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count);

/* As peak_subtract, for a site that other threads change too. */
void peak_subtract_shared(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count);

/* Publishes the balance and gives up the batch. */
void peak_rest(struct thread *thread);

INLINE void peak_change_site(struct ledger_site *site, int64_t bytes, uint32_t count) {
    int64_t peak_bytes = PEEK(ledger.header->peak.peak_bytes);
    if (UNLIKELY(site->for_peak != peak_bytes)) {
        site->peak_bytes = site->live_bytes;
        BARRIER();
        site->for_peak = peak_bytes;
    }
    site->live_bytes += bytes;
    site->live_count += count;
}

INLINE void peak_add(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    peak_change_site(site, bytes, count);
    thread->balance_bytes += bytes;
    if (UNLIKELY(thread->balance_bytes > thread->batch_bytes))
        peak_publish(thread);
}

INLINE void peak_subtract(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    const struct ledger_peak *peak = &ledger.header->peak;
    if (UNLIKELY(PEEK(peak->live_bytes) + thread->balance_bytes > PEEK(peak->peak_bytes) + PEEK(peak->slack_bytes)))
        peak_raise(thread);
    if (UNLIKELY(thread->balance_bytes - bytes + thread->batch_bytes < 0)) {
        peak_fall(thread, site, bytes, count);
        return;
    }
    thread->balance_bytes -= bytes;
    peak_change_site(site, -bytes, -count);
}
