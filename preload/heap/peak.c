#include "preload/heap/peak.h"

#include "preload/memory/timeline.h"
#include "preload/sys/slow_path.h"

/* All batches together stay near 1/512 of the peak. */
enum { MIN_BATCH_BYTES = 8 << 10, PEAK_PER_ALLOWANCE = 512, SLACK_BYTES = 2 << 10 };

static void set_batch(struct thread *thread, int64_t batch_bytes) {
    struct ledger_peak *peak = &ledger.header->peak;
    int64_t joining = (batch_bytes > 0) - (thread->batch_bytes > 0);
    int64_t active = joining ? ADD(peak->active_threads, joining) : PEEK(peak->active_threads);
    int64_t allowance_bytes = ADD(peak->allowance_bytes, batch_bytes - thread->batch_bytes);
    thread->batch_bytes = batch_bytes;
    /* With slack, threads that grow together do not write the peak at every free. */
    STORE(peak->slack_bytes, active > 1 ? SLACK_BYTES : 0);
    if (active > 1)
        RAISE_TO(peak->error_bytes, allowance_bytes + SLACK_BYTES);
}

static void publish_balance(struct thread *thread) {
    int64_t balance_bytes = thread->balance_bytes;
    thread->balance_bytes = 0;
    ADD(ledger.header->peak.live_bytes, balance_bytes);
}

void peak_publish(struct thread *thread) {
    const struct ledger_peak *peak = &ledger.header->peak;
    publish_balance(thread);
    timeline_note_change();
    if (thread->entry->end_ns)
        return; /* nothing would publish a later balance */
    int64_t active = PEEK(peak->active_threads) + !thread->batch_bytes;
    int64_t wanted_bytes = MAX(PEEK(peak->peak_bytes) / PEAK_PER_ALLOWANCE / MAX(active, 1), MIN_BATCH_BYTES);
    if (wanted_bytes > 2 * thread->batch_bytes || 2 * wanted_bytes < thread->batch_bytes)
        set_batch(thread, wanted_bytes);
}

void peak_raise(struct thread *thread) {
    struct ledger_peak *peak = &ledger.header->peak;
    int64_t live_bytes = PEEK(peak->live_bytes) + thread->balance_bytes;
    RAISE_TO(peak->peak_bytes, live_bytes);
    timeline_note_fall(live_bytes);
}

void peak_fall(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    timeline_note_fall(PEEK(ledger.header->peak.live_bytes) + thread->balance_bytes);
    thread->balance_bytes -= bytes;
    peak_change_site(site, -bytes, -count);
    peak_publish(thread);
}

void peak_subtract_shared(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    peak_subtract(thread, &(struct ledger_site){0}, bytes, count);
    if (LOAD(site->for_peak) != LOAD(ledger.header->peak.peak_bytes)) {
        SLOW_PATH_SCOPE();
        int64_t peak_bytes = LOAD(ledger.header->peak.peak_bytes);
        if (site->for_peak != peak_bytes)
            site->peak_bytes = LOAD(site->live_bytes);
        STORE(site->for_peak, peak_bytes);
    }
    ADD(site->live_bytes, -bytes);
    ADD(site->live_count, -count);
}

void peak_rest(struct thread *thread) {
    if (!thread->batch_bytes)
        return;
    publish_balance(thread);
    set_batch(thread, 0);
}
