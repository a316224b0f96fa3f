#include "preload/waits/waits.h"

#include "preload/heap/peak.h"
#include "preload/locks/blame.h"
#include "preload/locks/lock_groups.h"
#include "preload/memory/timeline.h"
#include "preload/sys/clock.h"
#include "preload/time/history.h"
#include "preload/time/sleeps.h"
#include "preload/time/slices.h"
#include "preload/time/trail.h"
#include "preload/waits/causes.h"
#include "preload/waits/channels.h"
#include "preload/waits/prefetch.h"

enum { SIGN_OF_LIFE_NS = 1000000, MAX_PAIRS = 1 << 15, LEAST_SLICE_NS = 20000 };

static enum call_sort sort_of(uint32_t kind) {
    return ledger_wait_is_lock(kind) ? CALL_LOCKS : ledger_wait_is_rest(kind) ? CALL_RESTS : CALL_WORKS;
}

/* The tick counter is cheaper, but locks compare times between threads. */
INLINE uint64_t read_clock(struct thread *thread, uint32_t kind) {
    return thread->sleeps.guesses && !ledger_wait_is_lock(kind) ? ticker_now_ns(&thread->counters.ticker)
                                                                : clock_now_ns();
}

void waits_signal(struct thread *thread, uintptr_t address, uint32_t stack, bool all) {
    wakers_signal(address, (struct waker){thread->tallies.thread + 1U, stack, read_clock(thread, WAIT_NONE)}, all);
}

void waits_open(struct thread *thread, uint32_t kind) {
    struct ledger_thread *entry = thread->entry;
    struct waiting *waiting = &thread->waiting;
    if (ledger_wait_is_rest(kind))
        peak_rest(thread);
    if (ledger_wait_has_waker(kind))
        waiting->signals_seen = wakers_enter(entry->wait.address);
    if (thread->causes.taken == entry->wait.address)
        thread->causes.taken = 0;
    uint64_t now_ns = read_clock(thread, kind);
    if (waiting->descriptor > 0)
        channels_begin(thread, kind, now_ns);
    else if (UNLIKELY(entry->wait.channel))
        waiting->channel = channels_use(thread, entry->wait.stack, kind, entry->wait.channel);
    if (UNLIKELY(now_ns > thread->sleeps.last_call_ns + slices_limits.long_gap_ns) && kind != WAIT_SPIN)
        slices_add_gap(thread, now_ns);
    if (sleeps_begin(&thread->sleeps, entry->wait.stack, sort_of(kind), now_ns, &thread->unrecorded_cpu_ns))
        now_ns = clock_now_ns();
    if (timeline_is_affordable(now_ns) && !ledger_wait_is_lock(kind) && timeline_note_sleep(now_ns))
        now_ns = clock_now_ns();
    if (entry->held_count)
        blame_begin_wait(thread, now_ns);
    if (waiting->lock)
        blame_enqueue(waiting->lock, now_ns, waiting->process_shared);
    entry->wait.since_ns = now_ns;
    STORE(entry->wait.kind, kind);
}

struct ended_wait {
    const struct ledger_wait *wait;
    uint32_t kind;
    struct waker waker;
    uint64_t wait_ns, blocked_ns;
    uint64_t since_ns; /* of the part that is kept */
    bool is_guess, is_done;
};

static void add_to_histograms(struct thread *thread, const struct ended_wait *ended) {
    uint32_t *histograms = thread->entry->histograms;
    if (ended->blocked_ns) {
        histogram_add(&histograms[HISTOGRAM_OFF_CPU], ended->blocked_ns, 1);
        histogram_add(&histograms[HISTOGRAM_ON_CPU], thread->unrecorded_cpu_ns, 1);
        thread->unrecorded_cpu_ns = 0;
    }
    if (!ended->wait->lock_group)
        return;
    struct ledger_lock_group *group = lock_groups_at(ended->wait->lock_group);
    histogram_add(&histograms[HISTOGRAM_LOCK_WAIT], ended->wait_ns, 1);
    histogram_add_shared(&group->wait_histogram, ended->wait_ns, 1);
    if (group->origin == ORIGIN_OTHER)
        ledger_lose(LOST_LOCKS);
}

/* Any thread may wake any other, so rows for pairs of threads are limited. */
static struct waits_row *find_row(struct thread *thread, const struct ended_wait *ended) {
    static WIPED uint32_t pair_count;
    struct waits_row *row = thread->last_wait_row;
    if (row && row->head.stack == ended->wait->stack && row->kind == ended->kind &&
        row->lock == ended->wait->lock_group && row->waker_thread == ended->waker.thread &&
        row->waker_stack == ended->waker.stack)
        return row;
    struct waits_row key = {
        .head = {.kind = RECORD_WAITS, .stack = ended->wait->stack},
        .kind = ended->kind,
        .lock = ended->wait->lock_group,
        .waker_thread = ended->waker.thread,
        .waker_stack = ended->waker.stack,
    };
    row = key.waker_thread ? tally_limited_row(&thread->tallies, &key.head, &pair_count, MAX_PAIRS) : NULL;
    if (row)
        return row;
    if (key.waker_thread)
        ledger_lose(LOST_WAKERS);
    key.waker_thread = 0;
    return tally_row(&thread->tallies, &key.head, true);
}

static OUT_OF_LINE void record_moment(struct thread *thread, const struct ended_wait *ended, bool is_slice) {
    uint64_t until_ns = ended->since_ns + ended->wait_ns;
    uint64_t signal_ns = ended->waker.thread ? MIN(MAX(ended->waker.time_ns, ended->since_ns), until_ns) : until_ns;
    struct holds_share cause = {ended->waker.stack, (uint16_t)ended->waker.thread, 0,
                                (int64_t)(signal_ns - ended->since_ns)};
    if (thread->waiting.lock) {
        cause = blame_look_back(thread, ended->since_ns, until_ns, ended->is_done);
        causes_add_cpu_samples(thread, ended->wait->lock_group, cause.thread, ended->since_ns, until_ns);
    }
    if (is_slice)
        slices_add(thread, (struct ledger_slice){.head.stack = ended->wait->stack,
                                                 .kind = (uint8_t)ended->kind,
                                                 .lock_group = ended->wait->lock_group,
                                                 .start_ns = ended->since_ns,
                                                 .duration_ns = ended->wait_ns,
                                                 .holding = thread->entry->held_count > 0,
                                                 .cause_stack = cause.stack,
                                                 .cause_thread = cause.thread,
                                                 .cause_per_mille =
                                                     (uint16_t)((uint64_t)cause.time_ns * 1000 / ended->wait_ns)});
}

/* What the chains of causes are made of. */
static void link_up(struct thread *thread, const struct ended_wait *ended, enum wait_outcome outcome) {
    uint32_t kind = ended->kind;
    uint32_t stack = ended->wait->stack;
    uint64_t until_ns = ended->since_ns + ended->wait_ns;
    struct channels_row *channel = thread->waiting.channel;
    trail_add_wait(thread,
                   (struct trail_wait){ended->since_ns, until_ns, stack, (uint8_t)kind, thread->entry->held_count > 0});
    if (ledger_wait_has_waker(kind) && outcome == WAIT_DONE) {
        causes_look_back(thread, &ended->waker, kind, ended->since_ns, until_ns);
    } else if (ledger_wait_has_waker(kind) && outcome == WAIT_TIMED_OUT) {
        causes_note_timeout(thread, ended->since_ns, until_ns);
    } else if (kind == WAIT_POLL && outcome == WAIT_DONE) {
        thread->channels.poll_stack = stack;
        thread->channels.poll_ns = ended->blocked_ns;
    } else if (kind == WAIT_SIGNAL || (kind == WAIT_POLL && outcome == WAIT_ABANDONED)) {
        channel = channels_use(thread, stack, kind, (uint32_t)process.pid);
    }
    if (channel)
        channel->wait_ns += ended->blocked_ns;
}

static void record(struct thread *thread, const struct ended_wait *ended) {
    struct waits_row *row = thread->last_wait_row = find_row(thread, ended);
    if (!row) {
        STORE(thread->entry->unrecorded_kind, WAIT_NONE);
        ledger_lose(LOST_WAITS);
        return;
    }
    bool is_slice = ended->wait_ns >= MIN(slices_limits.long_ns, MAX(row->max_ns + 1, (uint64_t)LEAST_SLICE_NS));
    history_spread(&row->head, ended->wait_ns, ended->since_ns, ended->since_ns + ended->wait_ns);
    STORE(thread->entry->unrecorded_kind, WAIT_NONE);
    row->count += !thread->waiting.counted;
    row->wait_ns += ended->wait_ns;
    row->blocked_ns += ended->blocked_ns;
    row->max_ns = MAX(row->max_ns, ended->wait_ns);
    row->holding_ns += thread->entry->held_count ? ended->blocked_ns : 0;
    row->estimated_ns += ended->is_guess ? ended->blocked_ns : 0;
    thread->waiting.counted = true;
    add_to_histograms(thread, ended);
    if (UNLIKELY(is_slice) || (thread->waiting.lock && ledger_filters_waits(ledger.header)))
        record_moment(thread, ended, is_slice);
}

void waits_close_inherited(struct thread *thread) {
    struct ledger_thread *entry = thread->entry;
    struct ended_wait ended = {.wait = &entry->wait, .kind = entry->wait.kind, .since_ns = entry->wait.since_ns};
    uint64_t until_ns = LOAD(entry->woke_ns) ?: clock_now_ns();
    STORE(entry->wait.kind, WAIT_NONE);
    STORE(entry->is_inherited, false);
    ended.blocked_ns = ended.wait_ns = ledger_wait_kept_ns(ledger.header, ended.since_ns, until_ns);
    if (ended.kind != WAIT_NONE && ended.wait_ns)
        record(thread, &ended);
}

uint64_t waits_close(struct thread *thread, enum wait_outcome outcome) {
    struct ledger_thread *entry = thread->entry;
    struct ledger_header *header = ledger.header;
    const struct ledger_wait *wait = &entry->wait;
    const uint32_t kind = wait->kind;
    struct ended_wait ended = {.wait = wait, .kind = kind, .is_done = outcome == WAIT_DONE};
    if (kind == WAIT_NONE)
        return 0;
    uint64_t now_ns = read_clock(thread, kind);
    now_ns = MAX(now_ns, wait->since_ns);
    const bool is_cold = now_ns - wait->since_ns >= PREFETCH_AFTER_NS;
    if (is_cold)
        prefetch_records(thread, now_ns - wait->since_ns);
    /* Its row may need the lock of a thread that is writing the profile, which must not miss the wait. */
    const bool is_long = UNLIKELY(now_ns - wait->since_ns >= SIGN_OF_LIFE_NS);
    if (is_long) {
        entry->woke_ns = now_ns;
        STORE(entry->unrecorded_kind, sort_of(kind) == CALL_WORKS ? WAIT_NONE : kind);
    }
    STORE(entry->wait.kind, WAIT_NONE);
    if (thread->waiting.lock)
        blame_dequeue(thread->waiting.lock, now_ns);
    if (ledger_wait_has_waker(kind)) {
        ended.waker = wakers_leave(wait->address, thread->waiting.signals_seen, outcome == WAIT_DONE);
        ended.waker.stack = outcome == WAIT_TIMED_OUT ? MARKER_TIMEOUT : ended.waker.stack;
    }
    if (now_ns > PEEK(header->seen_ns) + SIGN_OF_LIFE_NS)
        STORE(header->seen_ns, now_ns);

    struct sleep sleep = {0};
    if (kind != WAIT_SPIN)
        sleep = sleeps_end(&thread->sleeps, wait->stack, sort_of(kind), wait->since_ns, now_ns);
    if (is_cold)
        prefetch_further(thread, sleep.ran_ns);
    uint64_t blocked_ns = sleep.blocked_ns;
    if (is_long && !ledger_wait_is_lock(kind))
        STORE(entry->unrecorded_kind, blocked_ns >= SIGN_OF_LIFE_NS ? kind : WAIT_NONE);
    thread->unrecorded_cpu_ns += sleep.ran_ns;
    ended.is_guess = sleep.is_guess;
    if (UNLIKELY(sleep.may_be_preemption) && blocked_ns)
        ledger_lose(LOST_SWITCHES);
    if (!ledger_wait_is_lock(kind)) /* else at the unlock, where it holds nobody up */
        history_note_time(wait->since_ns, now_ns);
    if (!blocked_ns && !ledger_wait_is_lock(kind))
        return now_ns;
    if (entry->held_count && (blocked_ns || kind == WAIT_SPIN))
        blame_end_wait(thread, &(struct ledger_wait){kind, wait->stack, .since_ns = wait->since_ns}, now_ns);
    if (UNLIKELY(blocked_ns >= SIGN_OF_LIFE_NS) && !ledger_wait_is_lock(kind))
        timeline_note_wake(wait->since_ns, now_ns);
    ended.wait_ns = ledger_wait_kept_ns(header, wait->since_ns, now_ns);
    ended.since_ns = ledger_clamp_to_window(header, wait->since_ns);
    ended.blocked_ns = MIN(blocked_ns, ended.wait_ns);
    if (!ended.wait_ns) {
        STORE(entry->unrecorded_kind, WAIT_NONE);
        return now_ns;
    }
    record(thread, &ended);
    link_up(thread, &ended, outcome);
    return now_ns;
}
