/* The heap's peak, with no shared write on the fast path.
 *
 * A thread keeps its net change in live bytes as a private balance, and adds that to the shared total when it exceeds a
 * limit, the thread's batch. A peak can only end at a free, so each free first compares the shared total plus its own
 * balance with the peak. The peak is part of a stamp. A site saves its live bytes when it first changes under the stamp
 * of a new peak, so a new peak copies nothing.
 *
 * A thread that goes to sleep publishes its balance and gives up its batch. While only one thread has a batch the peak
 * is exact; otherwise the sum of the batches is recorded as its error bound. */
#pragma once

#include "preload/state/thread.h"

/* These count a change in a site's live bytes and blocks. */
void peak_add(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count);
void peak_subtract(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count);

/* As peak_subtract, for a site that other threads change too. */
void peak_subtract_shared(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count);

/* Takes the present for the peak, if it is higher. */
void peak_note(struct thread *thread);

/* Publishes the balance and gives up the batch. */
void peak_rest(struct thread *thread);

INLINE bool peak_is_passed(const struct thread *thread) {
    return UNLIKELY(PEEK(ledger.header->peak.live_bytes) + thread->balance_bytes >
                    PEEK(ledger.header->peak.raise_bytes));
}

/* The fast paths of peak_add and peak_subtract. They count nothing, and return false, for a change that ends a new
 * peak, takes the balance past the batch, or is the site's first under the present stamp. */
INLINE bool peak_try_add(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    if (UNLIKELY(site->stamp != PEEK(ledger.header->peak.stamp)) ||
        UNLIKELY(thread->balance_bytes + bytes > thread->batch_bytes))
        return false;
    thread->balance_bytes += bytes;
    site->live_bytes += bytes;
    site->live_count += count;
    return true;
}

INLINE bool peak_try_subtract(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    if (peak_is_passed(thread) || UNLIKELY(site->stamp != PEEK(ledger.header->peak.stamp)) ||
        UNLIKELY(thread->balance_bytes - bytes + thread->batch_bytes < 0))
        return false;
    thread->balance_bytes -= bytes;
    site->live_bytes -= bytes;
    site->live_count -= count;
    return true;
}
