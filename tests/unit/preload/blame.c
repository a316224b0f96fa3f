/* Orders of events that real threads meet only under load, played out on one thread with a made-up clock. */
#include "preload/locks/blame.h"

#include "preload/sys/clock.h"
#include "tests/unit/unit.h"

enum { ADDRESS = 0x1000, REF = 1, GROUP = 1, STEP_NS = 1000 };
static const uint64_t MS = 1000000;

static struct world {
    struct ledger_lock lock;
    struct ledger_header header;
    struct ledger_thread entries[2];
    struct thread threads[2];
    struct blame_row rows[2]; /* all that each thread is charged */
    uint64_t now_ns, sharing_ends_ns;
} world;

static struct thread *const first = &world.threads[0], *const second = &world.threads[1];

void *tally_row(struct tallies *tallies, const struct ledger_record *key, bool may_add) {
    assert_true(may_add);
    world.rows[tallies->thread].state = ((const struct blame_row *)key)->state;
    return &world.rows[tallies->thread];
}

/* Time passes only for one who waits for another to share out. */
static int read_clock(clockid_t clock UNUSED, struct timespec *now) {
    if (world.now_ns < world.sharing_ends_ns) {
        world.now_ns += STEP_NS;
        world.lock.share_busy = world.now_ns < world.sharing_ends_ns;
    }
    *now = (struct timespec){(time_t)(world.now_ns / SECOND_NS), (long)(world.now_ns % SECOND_NS)};
    return 0;
}

static void begin(void) {
    static const uint32_t guard;
    world = (struct world){.lock = {.address = ADDRESS, .guard = &guard, .ref = REF, .group = GROUP},
                           .header = {.window_end_ns = UINT64_MAX},
                           .now_ns = SECOND_NS};
    for (size_t i = 0; i < COUNT_OF(world.threads); i++) {
        *locks_hint(&world.threads[i], ADDRESS) = &world.lock;
        world.threads[i].entry = &world.entries[i];
        world.threads[i].tallies.thread = (uint16_t)i;
    }
    ledger.header = &world.header;
    ledger.chunks[0] = (void *)((uintptr_t)&world.lock - LEDGER_CELL_BYTES);
    clock_function = read_clock;
}

static void acquire(struct thread *thread, bool shared, uint64_t wait_end_ns) {
    blame_acquire(thread, (struct lock_id){&world.lock, GROUP}, ADDRESS, shared, wait_end_ns);
}

static void wait_for_lock(struct thread *thread, uint64_t wait_ns) {
    blame_enqueue(&world.lock, world.now_ns, false);
    world.now_ns += wait_ns;
    blame_dequeue(&world.lock, world.now_ns);
    acquire(thread, false, world.now_ns);
}

TEST(a_waiter_that_comes_before_the_holder_is_noted_has_its_wait_blamed) {
    begin();
    blame_enqueue(&world.lock, world.now_ns, false);
    world.now_ns += 5 * MS;
    acquire(first, false, 0);
    assert_int_equal(world.rows[0].state, WAIT_HAND_OFF);
    assert_int_equal(world.rows[0].blame_ns, 5 * MS);
}

TEST(a_waiter_that_comes_between_the_noted_and_the_real_unlock_has_its_wait_blamed) {
    begin();
    acquire(first, false, 0);
    assert_int_equal(blame_release(first, ADDRESS, true).blame_ns, 0);
    wait_for_lock(second, 5 * MS);
    assert_int_equal(world.rows[1].state, WAIT_HAND_OFF);
    assert_int_equal(world.rows[1].blame_ns, 5 * MS);
}

TEST(a_wait_for_a_holder_never_seen_is_not_called_a_hand_off) {
    begin();
    wait_for_lock(second, 5 * MS);
    assert_int_equal(world.rows[1].blame_ns, 0);
}

/* Two readers sleep while a writer waits. The second wakes to find the first held up in sharing out the blame. */
static void wake_second_reader(uint64_t sleep_ns, uint64_t held_up_ns) {
    begin();
    struct ledger_wait sleep = {.kind = WAIT_SLEEP, .since_ns = world.now_ns};
    for (struct thread *reader = first; reader <= second; reader++) {
        acquire(reader, true, 0);
        blame_begin_wait(reader, world.now_ns);
    }
    blame_enqueue(&world.lock, world.now_ns, false);
    world.now_ns += sleep_ns;
    world.lock.share_busy = 1;
    world.sharing_ends_ns = world.now_ns + held_up_ns;
    blame_end_wait(second, &sleep, world.now_ns);
}

TEST(a_reader_waits_a_little_for_its_share) {
    wake_second_reader(300 * MS, MS);
    assert_int_equal(world.rows[1].blame_ns, 150 * MS);
}

TEST(a_reader_that_gives_up_leaves_its_share_to_the_other) {
    wake_second_reader(16 * MS, SECOND_NS);
    assert_int_equal(world.now_ns, SECOND_NS + 17 * MS);
    assert_int_equal(world.rows[1].blame_ns, 0);
    assert_int_equal(blame_release(second, ADDRESS, true).blame_ns, 0);

    world.lock.share_busy = 0;
    world.sharing_ends_ns = 0;
    assert_int_equal(blame_release(first, ADDRESS, true).blame_ns, world.now_ns - SECOND_NS);
}

UNIT_MAIN(UNIT(a_waiter_that_comes_before_the_holder_is_noted_has_its_wait_blamed),
          UNIT(a_waiter_that_comes_between_the_noted_and_the_real_unlock_has_its_wait_blamed),
          UNIT(a_wait_for_a_holder_never_seen_is_not_called_a_hand_off), UNIT(a_reader_waits_a_little_for_its_share),
          UNIT(a_reader_that_gives_up_leaves_its_share_to_the_other))
