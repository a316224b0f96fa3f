/* Which lock an address is, as locks and the blocks around them come and go. */
#include "preload/locks/locks.h"

#include "preload/locks/lock_groups.h"
#include "preload/memory/blocks.h"
#include "preload/unwind/objects.h"
#include "tests/unit/unit.h"

enum { CALLERS_STACK = 50 };

static struct thread own;

struct range objects_range_of(uintptr_t address UNUSED) {
    return (struct range){0};
}
uint32_t thread_stack(struct thread *thread UNUSED, const struct caller *caller UNUSED) {
    return CALLERS_STACK;
}
uint32_t lock_groups_of_global(uintptr_t address UNUSED, enum wait_kind kind UNUSED, bool contended UNUSED) {
    return 0;
}
uint32_t lock_groups_other(enum wait_kind kind UNUSED) {
    return 0;
}

uint32_t lock_groups_of_stack(struct thread *thread UNUSED, enum wait_kind kind, enum lock_origin origin,
                              uint32_t stack) {
    uint32_t ref = LEDGER_ADD(RECORD_LOCK_GROUP, struct ledger_lock_group);
    *lock_groups_at(ref) = (struct ledger_lock_group){.kind = kind, .origin = origin, .place = stack};
    return ref;
}

static struct lock_id get(uintptr_t address, enum wait_kind kind) {
    process.granule_shift = 5;
    return locks_get(&own, NULL, address, kind, false);
}

static void allocate(uintptr_t address, uint32_t stack) {
    uint32_t site = ledger_add((struct ledger_record){.kind = RECORD_SITE, .stack = stack}, sizeof(struct ledger_site));
    blocks_add((struct block){address, 100, site});
}

TEST(an_address_stays_one_lock) {
    struct lock_id id = get(0x10000, WAIT_MUTEX);
    *locks_hint(&own, 0x10000) = NULL;
    assert_ptr_equal(get(0x10000, WAIT_MUTEX).lock, id.lock);
    assert_ptr_not_equal(get(0x10004, WAIT_MUTEX).lock, id.lock);
    assert_int_equal(lock_groups_at(id.group)->origin, ORIGIN_FIRST_USED);
    assert_int_equal(lock_groups_at(id.group)->instances, 1);
}

TEST(a_destroyed_lock_leaves_its_count_with_its_group) {
    struct lock_id old = get(0x20000, WAIT_MUTEX);
    old.lock->acquired = 7;
    locks_end(0x20000);
    assert_null(locks_find(&own, 0x20000));
    locks_begin(&own, NULL, 0x20000, WAIT_MUTEX);
    struct lock_id id = get(0x20000, WAIT_MUTEX);
    assert_int_equal(id.lock->acquired, 0);
    assert_int_equal(lock_groups_at(id.group)->origin, ORIGIN_INITIALISED);
    assert_int_equal(lock_groups_at(old.group)->acquired, 7);
}

TEST(a_lock_ends_with_the_block_around_it) {
    allocate(0x30000, 61);
    assert_int_equal(lock_groups_at(get(0x30028, WAIT_MUTEX).group)->place, 61);
    blocks_take(0x30000);
    allocate(0x30000, 62);
    assert_int_equal(lock_groups_at(get(0x30028, WAIT_MUTEX).group)->place, 62);
}

TEST(another_kind_at_one_address_is_another_lock) {
    get(0x40000, WAIT_MUTEX);
    assert_int_equal(lock_groups_at(get(0x40000, WAIT_RWLOCK).group)->kind, WAIT_RWLOCK);
}

TEST(records_of_ended_locks_are_used_again) {
    unsigned new_records = 0;
    uint32_t newest = 0;
    for (uintptr_t address = 0x50000; address < 0x58000; address += 64) {
        uint32_t ref = get(address, WAIT_MUTEX).lock->ref;
        new_records += ref > newest;
        newest = MAX(newest, ref);
        locks_end(address);
    }
    assert_between(new_records, 1U, 32U);
}

UNIT_MAIN(UNIT(an_address_stays_one_lock), UNIT(a_destroyed_lock_leaves_its_count_with_its_group),
          UNIT(a_lock_ends_with_the_block_around_it), UNIT(another_kind_at_one_address_is_another_lock),
          UNIT(records_of_ended_locks_are_used_again))
