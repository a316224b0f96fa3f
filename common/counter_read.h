/* Reads a counter that its thread may be writing. Trusts nothing in the ledger. */
#pragma once

#include "common/ledger_view.h"
#include "include/ledger.h"

/* A copy, in which a scope that is still open counts up to `now_ns`. Read the clock before the call. */
struct ledger_counter counter_read(const struct ledger_view *view, const struct ledger_counter *counter,
                                   uint64_t now_ns);

/* The sum of one of a thread's histograms. */
uint64_t counter_thread_sum(const struct ledger_view *view, const struct ledger_thread *thread,
                            enum histogram_kind kind);

/* While threads run, an end can be read without its beginning. */
static inline uint64_t counter_excess(uint64_t added, uint64_t removed) {
    return ledger_larger(0, added - removed);
}
