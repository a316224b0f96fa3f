#include "preload/heap/peak.h"

#include "preload/memory/timeline.h"
#include "preload/state/changes.h"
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
    STORE(peak->raise_bytes, ledger_stamp_peak_bytes(PEEK(peak->stamp)) + PEEK(peak->slack_bytes));
    if (active > 1)
        RAISE_TO(peak->error_bytes, allowance_bytes + SLACK_BYTES);
}

static void publish_balance(struct thread *thread) {
    int64_t balance_bytes = thread->balance_bytes;
    thread->balance_bytes = 0;
    ADD(ledger.header->peak.live_bytes, balance_bytes);
}

/* The site has just changed, maybe by much. That must not be missed because a round began meanwhile. */
static void publish(struct thread *thread, const struct ledger_site *site) {
    const struct ledger_peak *peak = &ledger.header->peak;
    publish_balance(thread);
    if (ledger_stamp_round(PEEK(site->stamp)) != ledger_stamp_round(PEEK(peak->stamp)))
        changes_add(site);
    timeline_note_change();
    if (thread->entry->end_ns)
        return; /* nothing would publish a later balance */
    int64_t active = PEEK(peak->active_threads) + !thread->batch_bytes;
    int64_t wanted_bytes =
        MAX(ledger_stamp_peak_bytes(PEEK(peak->stamp)) / PEAK_PER_ALLOWANCE / MAX(active, 1), MIN_BATCH_BYTES);
    if (wanted_bytes > 2 * thread->batch_bytes || 2 * wanted_bytes < thread->batch_bytes)
        set_batch(thread, wanted_bytes);
}

static void raise_peak(struct thread *thread) {
    struct ledger_peak *peak = &ledger.header->peak;
    int64_t live_bytes = PEEK(peak->live_bytes) + thread->balance_bytes;
    uint64_t stamp = PEEK(peak->stamp);
    while (ledger_stamp_peak_bytes(stamp) < live_bytes &&
           !SWAP_IF(peak->stamp, stamp, ledger_stamp(live_bytes, ledger_stamp_round(stamp))))
        continue;
    STORE(peak->raise_bytes, MAX(ledger_stamp_peak_bytes(stamp), live_bytes) + PEEK(peak->slack_bytes));
    timeline_note_fall(live_bytes);
}

void peak_note(struct thread *thread) {
    if (peak_is_passed(thread))
        raise_peak(thread);
}

/* Before a change. True if that is the site's first of the round. */
INLINE bool restamp(struct ledger_site *site) {
    uint64_t old = site->stamp, stamp = PEEK(ledger.header->peak.stamp);
    if (ledger_stamp_peak_bytes(old) != ledger_stamp_peak_bytes(stamp))
        site->peak_bytes = PEEK(site->live_bytes);
    STORE(site->stamp, stamp);
    return ledger_stamp_round(old) != ledger_stamp_round(stamp);
}

INLINE void change_site(struct ledger_site *site, int64_t bytes, uint32_t count) {
    bool is_first = restamp(site);
    site->live_bytes += bytes;
    site->live_count += count;
    if (is_first)
        changes_add(site);
}

void peak_add(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    thread->balance_bytes += bytes;
    change_site(site, bytes, count);
    if (thread->balance_bytes > thread->batch_bytes)
        publish(thread, site);
}

/* Before the site changes. True if the balance is then to be published. */
INLINE bool subtract_from_balance(struct thread *thread, int64_t bytes) {
    peak_note(thread);
    bool is_due = thread->balance_bytes - bytes + thread->batch_bytes < 0;
    if (is_due)
        timeline_note_fall(PEEK(ledger.header->peak.live_bytes) + thread->balance_bytes);
    thread->balance_bytes -= bytes;
    return is_due;
}

void peak_subtract(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    bool is_due = subtract_from_balance(thread, bytes);
    change_site(site, -bytes, -count);
    if (is_due)
        publish(thread, site);
}

void peak_subtract_shared(struct thread *thread, struct ledger_site *site, int64_t bytes, uint32_t count) {
    bool is_due = subtract_from_balance(thread, bytes), is_first = false;
    if (LOAD(site->stamp) != LOAD(ledger.header->peak.stamp)) {
        SLOW_PATH_SCOPE();
        is_first = restamp(site);
    }
    ADD(site->live_bytes, -bytes);
    ADD(site->live_count, -count);
    if (is_first)
        changes_add(site);
    if (is_due)
        publish(thread, site);
}

void peak_rest(struct thread *thread) {
    if (!thread->batch_bytes)
        return;
    publish_balance(thread);
    set_batch(thread, 0);
}
