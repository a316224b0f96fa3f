#include "preload/locks/orders.h"

#include "preload/sys/slow_path.h"

#include <string.h>

enum { MAX_NESTS = 1 << 17 };

static WIPED struct {
    struct map known; /* under the slow-path lock, like `count` */
    uint32_t count, last_serial;
} nests;

/* An address may serve many locks in turn. */
static uint32_t serial_of(struct ledger_lock *lock) {
    uint32_t none = 0;
    if (!PEEK(lock->serial))
        SWAP_IF(lock->serial, none, ADD(nests.last_serial, 1));
    return PEEK(lock->serial);
}

static bool add_nest(const struct thread *thread, uint64_t key, const struct ledger_nested *locks, uint32_t count) {
    SLOW_PATH_SCOPE();
    if (map_get(&nests.known, key))
        return true;
    struct ledger_record head = {.kind = RECORD_NEST, .thread = thread->tallies.thread};
    uint32_t ref = nests.count < MAX_NESTS ? ledger_add(head, sizeof(struct ledger_nest) + count * sizeof(*locks)) : 0;
    if (!ref)
        return false;
    struct ledger_nest *nest = ledger_at(ref);
    memcpy(nest->locks, locks, count * sizeof(*locks));
    STORE(nest->count, count);
    nests.count++;
    return map_put(&nests.known, key, nest);
}

void orders_note_request(struct thread *thread, struct lock_id id, uint32_t stack, bool shared) {
    const struct ledger_thread *entry = thread->entry;
    struct ledger_nested locks[LEDGER_MAX_HELD + 1];
    uint32_t count = 0;
    bool is_whole = id.lock;
    for (const struct ledger_held *held = entry->held; is_whole && held < entry->held + entry->held_count; held++) {
        struct ledger_lock *lock = held->lock ? ledger_at(held->lock) : NULL;
        is_whole = lock;
        if (lock == id.lock)
            return; /* a recursive one */
        if (locks_is_at(lock, held->address) &&
            (!PEEK(lock->handed_over) || PEEK(lock->holder) == thread->tallies.thread + 1U))
            locks[count++] = (struct ledger_nested){serial_of(lock), lock->group, PEEK(lock->taken_at), held->shared};
    }
    if (!is_whole && entry->held_count)
        ledger_lose(LOST_LOCK_ORDERS);
    if (!is_whole || !count)
        return;
    locks[count++] = (struct ledger_nested){serial_of(id.lock), id.group, stack, shared};
    uint64_t key = 0;
    for (uint32_t i = 0; i < count; i++)
        key = ((key ^ key >> 32) + ((uint64_t)locks[i].serial << 1 | locks[i].shared)) * HASH_MULTIPLIER;
    key = key >> 2 | UINT64_C(1) << 62; /* apart from the keys of the thread's rows */
    if (map_get(&thread->tallies.rows, key))
        return;
    if (PEEK(nests.count) < MAX_NESTS && add_nest(thread, key, locks, count))
        map_put(&thread->tallies.rows, key, thread);
    else
        ledger_lose(LOST_LOCK_ORDERS);
}
