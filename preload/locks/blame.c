#include "preload/locks/blame.h"

#include "preload/locks/holds.h"
#include "preload/locks/lock_groups.h"
#include "preload/sys/clock.h"
#include "preload/time/history.h"

#include <string.h>

enum { BRIEF_NS = 2000, HOT_BREVITY = 1024, MAX_BREVITY = 1280, LONG_HOLD_COST = 16, MAX_SKIPS = 256, MAX_SPINS = 200 };
enum { PATIENCE_DIVISOR = 16, MAX_PATIENCE_NS = 20000000 };

static uint64_t in_window(uint64_t time_ns) {
    return ledger_clamp_to_window(ledger.header, time_ns);
}

static void watch(struct ledger_lock *lock) {
    STORE(lock->watched, true);
    STORE(lock->timed_from, 0);
}

void blame_enqueue(struct ledger_lock *lock, uint64_t now_ns, bool process_shared) {
    if (!PEEK(lock->watched)) {
        lock->process_shared = process_shared;
        watch(lock);
    }
    if (ledger_queue_waiters(ADD(lock->queue, 1 - (in_window(now_ns) << LEDGER_WAITER_BITS))) == 1)
        STORE(lock->charged_ns, now_ns);
}

void blame_dequeue(struct ledger_lock *lock, uint64_t now_ns) {
    ADD(lock->queue, (in_window(now_ns) << LEDGER_WAITER_BITS) - 1);
}

/* Reads the clock only if somebody is waiting. */
static uint64_t integral_now(const struct ledger_lock *lock, uint64_t *now_ns) {
    uint64_t queue = LOAD(lock->queue);
    if (ledger_queue_waiters(queue) && !*now_ns)
        *now_ns = clock_now_ns();
    return ledger_queue_integral(queue, in_window(*now_ns));
}

static int64_t take_uncharged(struct ledger_lock *lock, uint64_t *now_ns) {
    uint64_t integral = integral_now(lock, now_ns);
    int64_t gained_ns = ledger_integral_between(lock->charged, integral);
    if (gained_ns <= 0)
        return 0;
    lock->charged = integral;
    STORE(lock->charged_ns, *now_ns = *now_ns ?: clock_now_ns());
    return gained_ns;
}

static void add_to_row(struct thread *thread, uint32_t group, const struct hold *hold, uint16_t holder,
                       int64_t blame_ns) {
    const struct blame_row key = {.head = {.kind = RECORD_BLAME, .stack = hold->stack},
                                  .lock = group,
                                  .state = hold->state,
                                  .holder_thread = holder};
    struct blame_row *row = blame_ns > 0 && group ? tally_row(&thread->tallies, &key.head, true) : NULL;
    if (!row)
        return;
    uint64_t longest_ns = MIN(hold->until_ns - hold->since_ns, holder ? UINT64_MAX : (uint64_t)blame_ns);
    history_spread(&row->head, (uint64_t)blame_ns, hold->until_ns - longest_ns, hold->until_ns);
    row->blame_ns += (uint64_t)blame_ns;
}

/* When waits are filtered by length, a holder cannot know which will be kept, so the waiters record the blame. */
static void charge(struct thread *thread, uint32_t group, const struct hold *hold, int64_t blame_ns) {
    if (!ledger_filters_waits(ledger.header))
        add_to_row(thread, group, hold, 0, blame_ns);
}

static void log_and_charge(struct thread *thread, const struct ledger_lock *lock, struct hold hold, int64_t blame_ns) {
    hold.thread = thread->tallies.thread + 1U;
    if (holds_wants(blame_ns))
        holds_log(lock, hold);
    charge(thread, lock->group, &hold, blame_ns);
}

struct holds_share blame_look_back(struct thread *thread, uint64_t since_ns, uint64_t until_ns, bool acquired) {
    struct holds_shares shares;
    holds_divide(thread->waiting.lock, since_ns, until_ns, acquired, &shares);
    for (const struct holds_share *share = shares.shares; share < shares.shares + shares.count; share++) {
        if (ledger_filters_waits(ledger.header))
            add_to_row(thread, thread->entry->wait.lock_group,
                       &(struct hold){since_ns, until_ns, share->stack, 0, share->state},
                       share->thread ?: thread->tallies.thread + 1U, share->time_ns);
    }
    return holds_main_share(&shares);
}

/* Gives the readers what has been gained, and returns it if there are none. A reader that finds another stuck in here
 * waits until `give_up_ns` at most, and then leaves its part to the others. */
static int64_t share_among_readers(struct ledger_lock *lock, uint64_t *now_ns, uint64_t give_up_ns) {
    uint32_t idle = 0;
    if (LOAD(lock->queue) == PEEK(lock->charged))
        return 0;
    for (unsigned spins = 0; !SWAP_IF(lock->share_busy, idle, 1); idle = 0) {
        if (++spins < MAX_SPINS)
            continue;
        if (clock_now_ns() >= give_up_ns)
            return 0;
        SYS(sched_yield);
    }
    int64_t gained_ns = take_uncharged(lock, now_ns);
    uint32_t readers = PEEK(lock->readers);
    if (readers)
        STORE(lock->reader_share, lock->reader_share + ((uint64_t)gained_ns / readers << LEDGER_WAITER_BITS));
    STORE(lock->share_busy, 0);
    return readers ? 0 : gained_ns;
}

static void remove_held(struct ledger_thread *entry, struct ledger_held *held) {
    struct ledger_held *last = &entry->held[entry->held_count - 1];
    if (held < last)
        memmove(held, held + 1, (size_t)(last - held) * sizeof(*held));
    entry->held_count--;
}

static struct ledger_lock *lock_of(const struct ledger_held *held) {
    struct ledger_lock *lock = held->lock ? ledger_at(held->lock) : NULL;
    return lock && PEEK(lock->address) == held->address ? lock : NULL;
}

/* Another thread may have unlocked it, or the program destroyed it while it was held. */
static bool is_stale(const struct thread *thread, const struct ledger_held *held) {
    const struct ledger_lock *lock = lock_of(held);
    if (!lock)
        return held->lock;
    return !locks_is_at(lock, held->address) ||
           (PEEK(lock->handed_over) && PEEK(lock->holder) != thread->tallies.thread + 1U);
}

static void drop_stale(struct thread *thread) {
    struct ledger_thread *entry = thread->entry;
    for (uint32_t i = entry->held_count; i-- > 0;)
        if (is_stale(thread, &entry->held[i]))
            remove_held(entry, &entry->held[i]);
}

static struct ledger_held *find_held(const struct thread *thread, uintptr_t address) {
    struct ledger_thread *entry = thread->entry;
    for (uint32_t i = entry->held_count; i-- > 0;)
        if (entry->held[i].address == address)
            return &entry->held[i];
    return NULL;
}

bool blame_holds(const struct thread *thread, uintptr_t address) {
    return find_held(thread, address);
}

/* Readers race for these fields, which only moves the sample. */
static uint16_t choose_weight(struct thread *thread, struct ledger_lock *lock) {
    bool hot = PEEK(lock->brevity) >= HOT_BREVITY && !lock->handed_over;
    uint64_t acquired = PEEK(lock->acquired);
    if (hot && PEEK(lock->timed_from) - acquired < MAX_SKIPS)
        return 0;
    uint64_t skips = hot ? thread_random(thread) % MAX_SKIPS : 0;
    STORE(lock->timed_from, acquired + skips);
    return (uint16_t)(1 + skips);
}

static void note_length(struct ledger_lock *lock, uint64_t hold_ns) {
    int brevity = PEEK(lock->brevity) + (hold_ns < BRIEF_NS ? 1 : -LONG_HOLD_COST);
    if (brevity <= MAX_BREVITY)
        STORE(lock->brevity, (uint16_t)MAX(brevity, 0));
}

static void acquire_watched(struct thread *thread, struct ledger_lock *lock, struct ledger_held *held,
                            uint64_t now_ns) {
    /* With no wait of its own, the first holder to be seen was itself the cause: it took long to get here. */
    bool is_holder_known = PEEK(lock->holder) || !now_ns;
    uint64_t free_since_ns = PEEK(lock->charged_ns);
    int64_t unheld_ns = held->shared ? share_among_readers(lock, &now_ns, 0) : take_uncharged(lock, &now_ns);
    if (is_holder_known && !lock->process_shared && unheld_ns > 0)
        log_and_charge(thread, lock, (struct hold){free_since_ns, now_ns, MARKER_HAND_OFF, 0, WAIT_HAND_OFF},
                       unheld_ns);
    if (!held->shared)
        STORE(lock->holder, thread->tallies.thread + 1U);
    held->weight = choose_weight(thread, lock);
    if (held->weight)
        held->since_ns = now_ns ?: clock_now_ns();
}

void blame_acquire(struct thread *thread, struct lock_id id, uintptr_t address, bool shared, uint64_t now_ns) {
    struct ledger_thread *entry = thread->entry;
    struct ledger_lock *lock = id.lock;
    if (UNLIKELY(entry->held_count == LEDGER_MAX_HELD)) {
        struct ledger_lock *oldest = entry->held[0].shared ? lock_of(entry->held) : NULL;
        if (oldest)
            ADD(oldest->readers, -1);
        remove_held(entry, entry->held);
    }
    struct ledger_held *held = blame_push(entry, address, lock ? lock->ref : 0);
    held->shared = shared;
    if (!lock)
        return;
    if (PEEK(lock->watched)) {
        acquire_watched(thread, lock, held, now_ns);
    } else if (!shared) {
        STORE(lock->timed_from, UINT64_MAX);
        /* The first waiter may come just as a hold ends unobserved, and that holder was no stranger. */
        STORE(lock->holder, LOCK_RELEASED);
    }
    if (shared) {
        held->share_taken = LOAD(lock->reader_share);
        ADD(lock->readers, 1);
    }
}

static struct release release_watched(struct ledger_lock *lock, const struct ledger_held *held) {
    uint64_t now_ns = 0;
    struct release release = {.lock = lock,
                              .group = lock->group,
                              .hold.since_ns = held->shared ? (held->weight ? held->since_ns : 0) : lock->charged_ns};
    if (held->shared) {
        share_among_readers(lock, &now_ns, 0);
        release.blame_ns = ledger_integral_between(held->share_taken, LOAD(lock->reader_share));
    } else {
        release.blame_ns = take_uncharged(lock, &now_ns);
    }
    STORE(lock->holder, LOCK_RELEASED);
    if (held->weight || release.blame_ns > 0)
        release.hold.until_ns = now_ns ?: clock_now_ns();
    if (held->weight) {
        release.hold_ns = release.hold.until_ns - held->since_ns;
        release.hold_weight = held->weight;
        note_length(lock, release.hold_ns);
    }
    return release;
}

struct release blame_release(struct thread *thread, uintptr_t address, bool is_owner) {
    struct ledger_held *held = find_held(thread, address);
    struct ledger_lock *lock = held ? lock_of(held) : locks_find(thread, address);
    struct release release = {0};
    if (lock && !held && lock->kind != WAIT_RWLOCK) {
        if (!is_owner) {
            STORE(lock->handed_over, true); /* so that the thread that locked it learns of this */
            watch(lock);
        }
        if (PEEK(lock->watched))
            release = release_watched(lock, &(struct ledger_held){0});
    }
    if (!held)
        return release;
    if (lock && PEEK(lock->watched))
        release = release_watched(lock, held);
    if (lock && held->shared)
        ADD(lock->readers, -1);
    remove_held(thread->entry, held);
    return release;
}

bool blame_try_release(struct thread *thread, uintptr_t address) {
    struct ledger_thread *entry = thread->entry;
    const struct ledger_held *held = entry->held_count ? &entry->held[entry->held_count - 1] : NULL;
    struct ledger_lock *lock = held && held->address == address ? lock_of(held) : NULL;
    if (!lock || PEEK(lock->watched))
        return false;
    if (held->shared)
        ADD(lock->readers, -1);
    entry->held_count--;
    return true;
}

void blame_log_release(struct thread *thread, const struct caller *caller, struct release *release) {
    if (!holds_wants(release->blame_ns))
        return;
    release->hold.stack = thread_stack(thread, caller);
    release->hold.thread = thread->tallies.thread + 1U;
    holds_log(release->lock, release->hold);
}

void blame_record_release(struct thread *thread, const struct caller *caller, const struct release *release) {
    struct hold hold = release->hold;
    history_note_time(0, hold.until_ns);
    if (release->blame_ns > 0) {
        hold.stack = hold.stack ?: thread_stack(thread, caller);
        charge(thread, release->group, &hold, release->blame_ns);
    }
    if (!release->hold_weight || !release->group)
        return;
    histogram_add_shared(&lock_groups_at(release->group)->hold_histogram, release->hold_ns, release->hold_weight);
    histogram_add(&thread->entry->histograms[HISTOGRAM_LOCK_HOLD], release->hold_ns, release->hold_weight);
}

/* The integral, or a reader's part of it. */
static uint64_t owed_up_to(struct ledger_lock *lock, const struct ledger_held *held, uint64_t now_ns,
                           uint64_t give_up_ns) {
    if (!held->shared)
        return integral_now(lock, &now_ns);
    share_among_readers(lock, &now_ns, give_up_ns);
    return LOAD(lock->reader_share);
}

void blame_begin_wait(struct thread *thread, uint64_t now_ns) {
    struct ledger_thread *entry = thread->entry;
    drop_stale(thread);
    for (struct ledger_held *held = entry->held; held < entry->held + entry->held_count; held++)
        if (lock_of(held))
            held->before_wait = owed_up_to(lock_of(held), held, now_ns, 0);
}

void blame_end_wait(struct thread *thread, const struct ledger_wait *wait, uint64_t now_ns) {
    struct ledger_thread *entry = thread->entry;
    drop_stale(thread);
    for (struct ledger_held *held = entry->held; held < entry->held + entry->held_count; held++) {
        struct ledger_lock *lock = lock_of(held);
        if (!lock || !PEEK(lock->watched))
            continue;
        /* Readers often wake together. The longer the sleep, the more is at stake, and the less a delay shows. */
        uint64_t patience_ns = MIN((now_ns - wait->since_ns) / PATIENCE_DIVISOR, MAX_PATIENCE_NS);
        uint64_t owed = owed_up_to(lock, held, now_ns, now_ns + patience_ns);
        uint64_t *paid = held->shared ? &held->share_taken : &lock->charged;
        /* A lock taken since the wait began, by a signal handler or a callback, has an old figure. */
        int64_t part_ns = MIN(ledger_integral_between(held->before_wait, owed), ledger_integral_between(*paid, owed));
        if (part_ns <= 0)
            continue;
        *paid += (uint64_t)part_ns << LEDGER_WAITER_BITS;
        log_and_charge(thread, lock, (struct hold){wait->since_ns, now_ns, wait->stack, 0, (uint8_t)wait->kind},
                       part_ns);
    }
}
