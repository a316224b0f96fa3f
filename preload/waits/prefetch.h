/* While a thread sleeps, other threads push its state out of the caches. Recording the wait would then meet some twenty
 * cache misses, one after another. So the thread asks for those lines in three rounds, each of which finds the
 * addresses for the next. Nothing here changes what is recorded. */
#pragma once

#include "preload/time/sleeps.h"
#include "preload/time/trail.h"

enum { PREFETCH_AFTER_NS = 20000, PREFETCH_LINE_BYTES = 64, PREFETCH_CALLS = 4 };

/* The calls that came before a sleep mostly come after it too. Keeps their buckets in the unwinder. */
INLINE void prefetch_note_call(struct thread *thread, const struct caller *caller) {
    struct unwinder *unwinder = &thread->unwinder;
    thread->recent_buckets =
        thread->recent_buckets << 16 |
        (uint16_t)(unwinder_bucket(unwinder, caller->return_address, caller->sp) - unwinder->buckets);
}

INLINE const uint16_t *prefetch_recent_bucket(const struct thread *thread, unsigned back) {
    return &thread->unwinder.buckets[(uint16_t)(thread->recent_buckets >> 16 * back)];
}

INLINE void prefetch_bytes(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes + PREFETCH_LINE_BYTES - 1; at += PREFETCH_LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
}

INLINE void prefetch_bucket(uint32_t ref, uint64_t value) {
    if (!ref)
        return;
    const struct ledger_histogram *histogram = ledger_at(ref);
    __builtin_prefetch(histogram);
    __builtin_prefetch(&histogram->buckets[ledger_bucket_of(value)]);
}

/* The first round, at the end of every call: what is needed to tell how long it took. */
INLINE void prefetch_thread(const struct thread *thread) {
    __builtin_prefetch(&local.entry->wait);
    __builtin_prefetch(local.entry->histograms);
    __builtin_prefetch(&local.entry->held_count);
    __builtin_prefetch(&thread->waiting);
    __builtin_prefetch(&thread->recent_buckets);
    __builtin_prefetch(&thread->sleeps.guesses);
    __builtin_prefetch(&thread->counters.ticker);
}

static inline void prefetch_records(struct thread *thread, uint64_t call_ns) {
    const struct ledger_thread *entry = thread->entry;
    __builtin_prefetch(sleeps_predictor(&thread->sleeps, entry->wait.stack));
    __builtin_prefetch(&entry->unrecorded_kind);
    __builtin_prefetch(thread->last_wait_row);
    __builtin_prefetch(thread->waiting.channel);
    __builtin_prefetch(thread->trail);
    prefetch_bucket(entry->histograms[HISTOGRAM_OFF_CPU], call_ns);
    prefetch_bucket(entry->histograms[HISTOGRAM_ON_CPU], 0);
    __builtin_prefetch(&thread->unwinder);
    for (unsigned back = 0; back < PREFETCH_CALLS; back++)
        __builtin_prefetch(prefetch_recent_bucket(thread, back));
    __builtin_prefetch(&thread->causes.taken);
    prefetch_bytes(&thread->channels, sizeof(thread->channels));
}

static inline void prefetch_further(const struct thread *thread, uint64_t ran_ns) {
    for (unsigned back = 0; thread->unwinder.cache && back < PREFETCH_CALLS; back++)
        prefetch_bytes(&thread->unwinder.cache[*prefetch_recent_bucket(thread, back)], PREFETCH_LINE_BYTES);
    prefetch_bucket(thread->entry->histograms[HISTOGRAM_ON_CPU], thread->unrecorded_cpu_ns + ran_ns);
    if (thread->trail)
        __builtin_prefetch(&thread->trail->waits[thread->trail->wait_count % TRAIL_WAITS]);
}
