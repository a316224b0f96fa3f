#include "preload/locks/holds.h"

#include "common/sys.h"
#include "preload/sys/arena.h"

enum {
    RING_BITS = 4,
    UNFILTERED_ENTRIES = 512,
    FILTERED_ENTRIES = 1 << 14,
    MOST_DISORDER_NS = 20000000,
    HOLD_PER_GAP = 32
};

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
    return ledger_filters_waits(ledger.header) ? FILTERED_ENTRIES : UNFILTERED_ENTRIES;
}

/* A holder that waits again and again at one stack takes one entry. Only it can be at that entry's end. */
static bool extend(struct entry *last, const struct ledger_lock *lock, const struct hold *hold) {
    const struct hold *old = &last->hold;
    if (hold->state == WAIT_NONE || hold->state == WAIT_HAND_OFF || !LOAD(last->number) || last->lock != lock->ref ||
        old->thread != hold->thread || old->stack != hold->stack ||
        hold->since_ns - old->until_ns > (hold->until_ns - hold->since_ns) / HOLD_PER_GAP)
        return false;
    STORE(last->hold.until_ns, hold->until_ns);
    return true;
}

void holds_log(const struct ledger_lock *lock, struct hold hold) {
    struct ring *ring = ring_of(lock);
    struct entry *entries = LOAD(ring->entries);
    if (!entries) {
        SWAP_IF(ring->entries, entries, arena_allocate(capacity() * sizeof(*entries)));
        if (!(entries = LOAD(ring->entries)))
            return;
    }
    if (extend(&entries[LOAD(ring->count) % capacity()], lock, &hold))
        return;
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

static bool is_alike(const struct holds_share *share, const struct hold *hold) {
    return share->stack == hold->stack && share->state == hold->state;
}

/* Past half of the room, threads at one stack share an entry. NULL when there are too many even so. */
static struct holds_share *add_share(struct holds_shares *shares, const struct hold *hold, int64_t time_ns) {
    bool is_crowded = shares->count >= HOLDS_MAX_SHARES / 2;
    struct holds_share *share = shares->shares;
    while (share < shares->shares + shares->count &&
           !(is_alike(share, hold) && (is_crowded || share->thread == hold->thread)))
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
    struct whole {
        struct holds_share *share;
        uint16_t thread;
    } wholes[8] = {0}; /* by thread: the latest hold met, from which its waits are taken */
    struct entry entry;
    shares->count = 0;
    uint32_t number = LOAD(ring->count);
    /* A hold that reaches back past the oldest entry may have had waits that are lost. */
    uint32_t oldest = number - capacity() + capacity() / 16;
    uint64_t known_ns = entries && number > capacity() && read_entry(&entries[oldest % capacity()], oldest, &entry)
                            ? entry.hold.until_ns
                            : 0;
    since_ns = MIN(MAX(since_ns, known_ns), until_ns);
    for (uint32_t left = entries ? MIN(number, capacity()) : 0; left > 0; left--, number--) {
        if (!read_entry(&entries[number % capacity()], number, &entry))
            continue;
        if (entry.hold.until_ns + (entry.lock == lock->ref ? 0 : MOST_DISORDER_NS) < since_ns)
            break;
        int64_t time_ns = entry.lock == lock->ref ? overlap_ns(&entry.hold, since_ns, until_ns) : 0;
        struct whole *whole = &wholes[entry.hold.thread % COUNT_OF(wholes)];
        struct holds_share *share = time_ns ? add_share(shares, &entry.hold, time_ns) : NULL;
        if (time_ns && entry.hold.state == WAIT_NONE)
            *whole = (struct whole){share, entry.hold.thread};
        else if (entry.hold.state != WAIT_HAND_OFF && whole->share && whole->thread == entry.hold.thread)
            whole->share->time_ns -= time_ns;
    }
    struct hold last = {PEEK(lock->charged_ns), until_ns, MARKER_HAND_OFF, 0, WAIT_HAND_OFF};
    if (acquired && PEEK(lock->holder) == LOCK_RELEASED && !lock->process_shared && last.since_ns >= since_ns)
        add_share(shares, &last, overlap_ns(&last, since_ns, until_ns));
    fit(shares, until_ns - since_ns);
}

struct holds_share holds_main_share(const struct holds_shares *shares) {
    struct holds_share main = {0};
    int64_t own_ns = 0;
    for (const struct holds_share *share = shares->shares; share < shares->shares + shares->count; share++) {
        struct holds_share sum = {share->stack, share->thread, share->state, 0};
        for (const struct holds_share *other = shares->shares; other < shares->shares + shares->count; other++)
            sum.time_ns += other->stack == sum.stack ? other->time_ns : 0;
        if (sum.time_ns > main.time_ns || (sum.time_ns == main.time_ns && share->time_ns > own_ns)) {
            main = sum;
            own_ns = share->time_ns;
        }
    }
    return main;
}
