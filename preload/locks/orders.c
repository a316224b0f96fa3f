#include "preload/locks/orders.h"

#include "preload/memory/mappings.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/objects.h"

#include <string.h>
#include <sys/auxv.h>

enum { MAX_NESTS = 1 << 17, MOST_UNSHARED = 64, MOST_GLOBAL_BYTES = 64 << 10 };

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

/* Nothing is written where another process or a file could get it, and a global lock is only one. */
static bool may_mark(uintptr_t address) {
    struct mapping_kind kind;
    return range_contains(&local.stack, address) ||
           (!objects_range_of(address).start &&
            (!mappings_kind_at(address, &kind) || (kind.anonymous && !kind.shared)));
}

void orders_note_use(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind,
                     uintptr_t *spare) {
    uintptr_t unset = 0;
    if (PEEK(*spare) || !may_mark(address) || !SWAP_IF(*spare, unset, 1))
        return;
    const struct ledger_lock *earlier = locks_find(thread, address);
    if (!earlier || !PEEK(earlier->acquired))
        return;
    locks_end(address);
    /* A local lock in a hot function would use up the nests. Those first taken at one stack then count as one. */
    struct lock_id id = locks_get(thread, caller, address, kind, true);
    if (id.lock && PEEK(nests.count) >= MAX_NESTS / 8)
        STORE(id.lock->serial, (uint32_t)((address * HASH_MULTIPLIER + id.group) * HASH_MULTIPLIER >> 32) | 1U << 31);
}

void orders_note_allocation(struct thread *thread, const void *block, size_t size) {
    if (!thread->unshared && !(thread->unshared = arena_allocate(MOST_UNSHARED * sizeof(struct range))))
        return;
    if (local.unshared_count == MOST_UNSHARED) {
        local.unshared_count /= 2;
        memcpy(thread->unshared, thread->unshared + local.unshared_count, local.unshared_count * sizeof(struct range));
    }
    thread->unshared[local.unshared_count++] = (struct range){(uintptr_t)block, (uintptr_t)block + size};
}

static bool has_pointer_into(struct range range, struct range block) {
    for (uintptr_t at = ROUND_UP(range.start, sizeof(at)); at + sizeof(at) <= range.end; at += sizeof(at)) {
        if ((at - range.start < sizeof(at) || at % THREAD_PAGE_BYTES == 0) && !arena_is_readable(at))
            return false;
        if (range_contains(&block, PEEK(*(const uintptr_t *)at)))
            return true;
    }
    return false;
}

/* A plain or atomic store hands a block on with no call. This sees one to the program's first globals. */
static bool is_in_global(struct range block) {
    struct object program;
    size_t count = 0;
    const ElfW(Phdr) *segments =
        objects_find(getauxval(AT_ENTRY), &program) ? objects_segments(&program, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = program.map->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W &&
            has_pointer_into((struct range){start, start + MIN(segments[i].p_memsz, (size_t)MOST_GLOBAL_BYTES)}, block))
            return true;
    }
    return false;
}

static bool is_unshared(const struct thread *thread, const struct ledger_lock *lock, bool is_held) {
    for (size_t i = thread->unshared && PEEK(lock->acquired) <= is_held ? local.unshared_count : 0; i-- > 0;)
        if (range_contains(&thread->unshared[i], lock->address))
            return !is_in_global(thread->unshared[i]);
    return false;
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
    /* A nest of only unshared locks still counts: it shows the order that the code keeps once they are shared. */
    bool asks_for_unshared = id.lock && is_unshared(thread, id.lock, false);
    for (const struct ledger_held *held = entry->held; is_whole && held < entry->held + entry->held_count; held++) {
        struct ledger_lock *lock = held->lock ? ledger_at(held->lock) : NULL;
        is_whole = lock;
        if (lock == id.lock)
            return; /* a recursive one */
        if (lock && is_unshared(thread, lock, true) != asks_for_unshared) {
            if (asks_for_unshared)
                return;
        } else if (locks_is_at(lock, held->address) &&
                   (!PEEK(lock->handed_over) || PEEK(lock->holder) == thread->tallies.thread + 1U)) {
            locks[count++] = (struct ledger_nested){serial_of(lock), lock->group, PEEK(lock->taken_at), held->shared};
        }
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
