#include "preload/locks/locks.h"

#include "common/sys.h"
#include "preload/locks/lock_groups.h"
#include "preload/memory/blocks.h"
#include "preload/python/interpreter.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

enum {
    MAX_UNCONTENDED_RECORDS = 1 << 15,
    MAX_RECORDS = 1 << 16, /* the rest are kept for contended locks */
    RECORDS_PER_BATCH = 8,
    LOCK_CELLS = 2,
    SWEEP_STEPS = 4,
    MAX_TRIES = 1000,
    CLAIMED = 1,     /* as a record's address: a thread is filling it in */
    GROUP_ONLY = 1,  /* in a shadow word, below the ref */
    STILL_THERE = 1, /* the value of the guard of a lock that is not on the heap */
};

_Static_assert(sizeof(struct ledger_lock) <= (size_t)LOCK_CELLS * LEDGER_CELL_BYTES, "records are added in batches");

static const uint32_t constant_guard = STILL_THERE;

static WIPED_LARGE struct {
    uint32_t count, taken, hand;
    uint32_t refs[MAX_RECORDS];
} records;

struct request {
    struct thread *thread;
    const struct caller *caller;
    uintptr_t address;
    enum wait_kind kind;
    bool contended, initialised;
};

struct identity {
    uint32_t group;
    const uint32_t *guard;
    uint32_t guard_value;
};

static uint32_t *word_of(uintptr_t address, bool create) {
    /* Locks are aligned to four bytes, so this keeps them apart from each other and from PLANE_BIG_BLOCKS. */
    return shadow_word((address & ~(uintptr_t)3) | PLANE_LOCKS, SHADOW_FINEST_SHIFT, create);
}

static struct ledger_lock *record_of(uint32_t word) {
    return word && !(word & GROUP_ONLY) ? ledger_at(word >> 1) : NULL;
}

static struct identity identify(const struct request *request) {
    struct thread *thread = request->thread;
    struct identity identity = {0, &constant_guard, STILL_THERE};
    if (request->address == (uintptr_t)PEEK(interpreter.gil)) {
        identity.group = lock_groups_of_stack(thread, request->kind, ORIGIN_GIL, MARKER_UNKNOWN);
        return identity;
    }
    if (objects_range_of(request->address).start) {
        identity.group = lock_groups_of_global(request->address, request->kind, request->contended);
        return identity;
    }
    struct block around = process.sparse ? (struct block){0} : blocks_find_around(request->address);
    if (around.site) {
        uint32_t *word = blocks_word(around.address);
        identity.guard = word;
        identity.guard_value = blocks_mark(word, around.address);
    }
    if (around.site && !request->initialised) {
        const struct ledger_record *site = ledger_at(around.site);
        identity.group = lock_groups_of_stack(thread, request->kind, ORIGIN_ALLOCATED, site->stack);
    } else {
        enum lock_origin origin = request->initialised ? ORIGIN_INITIALISED : ORIGIN_FIRST_USED;
        identity.group = lock_groups_of_stack(thread, request->kind, origin, thread_stack(thread, request->caller));
    }
    return identity;
}

/* Takes a record whose lock has ended, and leaves what it counted with its group. */
static bool claim(struct ledger_lock *lock, uintptr_t address) {
    if (address <= CLAIMED || !SWAP_IF(lock->address, address, CLAIMED))
        return false;
    if (PEEK(*lock->guard) == lock->guard_value) { /* another thread had just begun a lock in it */
        STORE(lock->address, address);
        return false;
    }
    uint32_t group = lock->group ?: lock_groups_other(lock->kind);
    if (group)
        ADD(lock_groups_at(group)->acquired, lock->acquired);
    lock->acquired = 0;
    return true;
}

static void add_batch(uint32_t wanted) {
    SLOW_PATH_SCOPE();
    for (unsigned i = 0; i < RECORDS_PER_BATCH && records.count < MIN(wanted + RECORDS_PER_BATCH, MAX_RECORDS); i++) {
        uint32_t ref = LEDGER_ADD(RECORD_LOCK, struct ledger_lock);
        if (!ref)
            return;
        ((struct ledger_lock *)ledger_at(ref))->ref = ref;
        records.refs[records.count] = ref;
        STORE(records.count, records.count + 1);
    }
}

static struct ledger_lock *take_unused(uint32_t limit) {
    for (uint32_t taken = PEEK(records.taken); taken < limit;) {
        if (taken >= LOAD(records.count))
            add_batch(taken);
        if (taken >= LOAD(records.count))
            break;
        if (SWAP_IF(records.taken, taken, taken + 1))
            return ledger_at(records.refs[taken]);
    }
    return NULL;
}

static struct ledger_lock *take_ended(void) {
    uint32_t taken = LOAD(records.taken);
    for (unsigned i = 0; i < SWEEP_STEPS && taken > 0; i++) {
        /* The hand is a place and not a count of steps, whose remainder would stand still as `taken` grows. */
        uint32_t hand = (PEEK(records.hand) + 1) % taken;
        STORE(records.hand, hand);
        struct ledger_lock *lock = ledger_at(records.refs[hand]);
        uintptr_t address = LOAD(lock->address);
        if (address > CLAIMED && !locks_is_at(lock, address) && claim(lock, address))
            return lock;
    }
    return NULL;
}

static struct ledger_lock *take_record(const struct request *request) {
    struct thread *thread = request->thread;
    uint32_t spare = thread->spare_lock;
    thread->spare_lock = 0;
    if (spare)
        return ledger_at(spare);
    return take_ended() ?: take_unused(request->contended ? MAX_RECORDS : MAX_UNCONTENDED_RECORDS);
}

/* `queue` and `readers` are left alone: a thread of the last lock may still have its own part to take off them. */
static void fill(struct ledger_lock *lock, const struct request *request, struct identity identity) {
    lock->guard = identity.guard;
    lock->guard_value = identity.guard_value;
    lock->group = identity.group;
    lock->kind = request->kind;
    lock->watched = lock->handed_over = false;
    lock->timed_from = lock->holder = lock->serial = lock->taken_at = lock->brevity = 0;
    lock->charged = ledger_queue_integral(lock->queue, 0);
    STORE(lock->address, request->address);
}

static void count_instance(uint32_t group) {
    if (!group)
        return;
    struct ledger_lock_group *entry = lock_groups_at(group);
    if (entry->origin != ORIGIN_GLOBAL || !PEEK(entry->instances))
        ADD(entry->instances, 1);
}

/* Without a record there is no guard, but a heap block that has been replaced still lacks the flag. */
static bool is_group_current(uint32_t group, uintptr_t address) {
    if (lock_groups_at(group)->origin != ORIGIN_ALLOCATED)
        return true;
    struct block around = blocks_find_around(address);
    const struct ledger_record *site = around.site ? ledger_at(around.site) : NULL;
    return site && site->stack == lock_groups_at(group)->place && (*blocks_word(around.address) & BLOCK_IS_MARKED);
}

/* False if another thread got in the way. */
static bool try_to_get(const struct request *request, uint32_t *word, struct lock_id *id) {
    uint32_t seen = LOAD(*word);
    struct ledger_lock *lock = record_of(seen);
    if (locks_is_at(lock, request->address)) {
        *id = (struct lock_id){lock, lock->group};
        return true;
    }
    uintptr_t address = lock ? LOAD(lock->address) : 0;
    if (address == CLAIMED || (address == request->address && !claim(lock, address)))
        return false;
    bool known = (seen & GROUP_ONLY) && is_group_current(seen >> 1, request->address);
    *id = (struct lock_id){NULL, seen >> 1};
    if (known && !request->contended)
        return true;

    struct identity identity = identify(request);
    identity.group = known ? seen >> 1 : identity.group;
    bool in_place = address == request->address;
    lock = in_place ? lock : take_record(request);
    if (!lock)
        identity.group = identity.group ?: lock_groups_other(request->kind);
    else
        STORE(lock->address, CLAIMED);
    uint32_t value = lock ? lock->ref << 1 : identity.group << 1 | (identity.group ? GROUP_ONLY : 0);
    if (!in_place && !SWAP_IF(*word, seen, value)) {
        if (lock)
            STORE(lock->address, 0);
        request->thread->spare_lock = lock ? lock->ref : 0;
        return false;
    }
    if (lock)
        fill(lock, request, identity);
    if (!known)
        count_instance(identity.group);
    *id = (struct lock_id){lock, identity.group};
    return true;
}

static struct lock_id get(const struct request *request) {
    uint32_t *word = word_of(request->address, true);
    struct lock_id id;
    for (unsigned tries = 0; word && tries < MAX_TRIES; tries++) {
        if (try_to_get(request, word, &id)) {
            *locks_hint(request->thread, request->address) = id.lock;
            return id;
        }
        SYS(sched_yield);
    }
    return (struct lock_id){NULL, lock_groups_other(request->kind)};
}

struct ledger_lock *locks_find(struct thread *thread, uintptr_t address) {
    struct ledger_lock **hint = locks_hint(thread, address);
    if (LIKELY(locks_is_at(*hint, address)))
        return *hint;
    const uint32_t *word = word_of(address, false);
    struct ledger_lock *lock = word ? record_of(LOAD(*word)) : NULL;
    if (!locks_is_at(lock, address))
        return NULL;
    *hint = lock;
    return lock;
}

struct lock_id locks_get(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind,
                         bool contended) {
    struct ledger_lock *lock = locks_find(thread, address);
    if (UNLIKELY(lock && lock->kind != kind)) {
        locks_end(address);
        lock = NULL;
    }
    struct lock_id id = LIKELY(lock) ? (struct lock_id){lock, lock->group}
                                     : get(&(struct request){thread, caller, address, kind, contended, false});
    if (UNLIKELY(contended && id.lock && !id.group)) {
        id.group = id.lock->group = lock_groups_of_global(address, kind, true);
        count_instance(id.group);
    }
    return id;
}

uint32_t locks_group_of_object(struct thread *thread, uintptr_t address, enum wait_kind kind, uint32_t stack) {
    if (objects_range_of(address).start)
        return lock_groups_of_global_object(thread, address, kind);
    uint32_t site = process.sparse ? 0 : blocks_find_around(address).site;
    return site ? lock_groups_of_stack(thread, kind, ORIGIN_ALLOCATED, ((struct ledger_record *)ledger_at(site))->stack)
                : lock_groups_of_stack(thread, kind, ORIGIN_FIRST_USED, stack);
}

void locks_begin(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind) {
    locks_end(address);
    get(&(struct request){thread, caller, address, kind, false, true});
}

void locks_end(uintptr_t address) {
    uint32_t *word = word_of(address, false);
    uint32_t seen = word ? LOAD(*word) : 0;
    struct ledger_lock *lock = record_of(seen);
    if (locks_is_at(lock, address))
        STORE(lock->guard_value, UINT32_MAX - 1); /* no guard's value: it would be a size part */
    else if (seen & GROUP_ONLY)
        STORE(*word, 0);
}
