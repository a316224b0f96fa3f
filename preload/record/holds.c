#include "preload/record/holds.h"

#include "preload/sys/arena.h"

enum { RING_BITS = 4, USUAL_ENTRIES = 128, FILTERED_ENTRIES = 1 << 14, MOST_DISORDER_NS = 20000000 };

struct entry {
    uint32_t number; /* stored last; 0 while it is being written */
    uint32_t lock;   /* ref */
    struct hold hold;
};

static WIPED struct ring {
    _Alignas(64) struct entry *entries;
    uint32_t count;
} rings[1 << RING_BITS];

static struct ring *ring_of(const struct ledger_lock *lock) {
    return &rings[lock->ref * HASH_MULTIPLIER >> (64 - RING_BITS)];
}

static uint32_t capacity(void) {
    return ledger_filters_waits(ledger.header) ? FILTERED_ENTRIES : USUAL_ENTRIES;
}

void holds_log(const struct ledger_lock *lock, struct hold hold) {
    struct ring *ring = ring_of(lock);
    struct entry *entries = LOAD(ring->entries);
    if (!entries) {
        SWAP_IF(ring->entries, entries, arena_allocate(capacity() * sizeof(*entries)));
        if (!(entries = LOAD(ring->entries)))
            return;
    }
    uint32_t number = ADD(ring->count, 1);
    struct entry *entry = &entries[number % capacity()];
    __atomic_store_n(&entry->number, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    entry->lock = lock->ref;
    entry->hold = hold;
    STORE(entry->number, number);
}

static bool read_entry(const struct entry *entry, uint32_t number, struct entry *copy) {
    if (LOAD(entry->number) != number)
        return false;
    *copy = *entry;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return PEEK(entry->number) == number;
}

/* NULL when there are too many. */
static struct holds_share *add_share(struct holds_shares *shares, const struct hold *hold, int64_t time_ns) {
    struct holds_share *share = shares->shares;
    while (share < shares->shares + shares->count &&
           (share->stack != hold->stack || share->thread != hold->thread || share->state != hold->state))
        share++;
    if (share == shares->shares + HOLDS_MAX_SHARES)
        return NULL;
    if (share == shares->shares + shares->count)
        shares->shares[shares->count++] = (struct holds_share){hold->stack, hold->thread, hold->state, 0};
    share->time_ns += time_ns;
    return share;
}

static int64_t overlap_ns(const struct hold *hold, uint64_t since_ns, uint64_t until_ns) {
    int64_t time_ns = (int64_t)(MIN(hold->until_ns, until_ns) - MAX(hold->since_ns, since_ns));
    return MAX(time_ns, 0);
}

/* Readers hold a lock together. */
static void fit(struct holds_shares *shares, uint64_t whole_ns) {
    uint64_t sum_ns = 0;
    for (unsigned i = 0; i < shares->count; i++)
        sum_ns += (uint64_t)(shares->shares[i].time_ns = MAX(shares->shares[i].time_ns, 0));
    for (unsigned i = 0; sum_ns > whole_ns && i < shares->count; i++)
        shares->shares[i].time_ns = (int64_t)((unsigned __int128)shares->shares[i].time_ns * whole_ns / sum_ns);
}

void holds_divide(const struct ledger_lock *lock, uint64_t since_ns, uint64_t until_ns, bool acquired,
                  struct holds_shares *shares) {
    const struct ring *ring = ring_of(lock);
    const struct entry *entries = LOAD(ring->entries);
    struct holds_share *wholes[8] = {0}; /* by thread: the latest hold met, from which its waits are taken */
    struct entry entry;
    shares->count = 0;
    uint32_t number = LOAD(ring->count);
    for (uint32_t left = entries ? MIN(number, capacity()) : 0; left > 0; left--, number--) {
        if (!read_entry(&entries[number % capacity()], number, &entry))
            continue;
        if (entry.hold.until_ns + (entry.lock == lock->ref ? 0 : MOST_DISORDER_NS) < since_ns)
            break;
        int64_t time_ns = entry.lock == lock->ref ? overlap_ns(&entry.hold, since_ns, until_ns) : 0;
        struct holds_share **whole = &wholes[entry.hold.thread % 8];
        struct holds_share *share = time_ns ? add_share(shares, &entry.hold, time_ns) : NULL;
        if (time_ns && entry.hold.state == WAIT_NONE)
            *whole = share;
        else if (entry.hold.state != WAIT_HAND_OFF && *whole && (*whole)->thread == entry.hold.thread)
            (*whole)->time_ns -= time_ns;
    }
    struct hold last = {PEEK(lock->charged_ns), until_ns, MARKER_HAND_OFF, 0, WAIT_HAND_OFF};
    if (acquired && PEEK(lock->holder) == LOCK_RELEASED && !lock->process_shared && last.since_ns >= since_ns)
        add_share(shares, &last, overlap_ns(&last, since_ns, until_ns));
    fit(shares, until_ns - since_ns);
}
