/* Guessed waits, held against a made-up kernel that knows what each call did. */
#include "preload/time/sleeps.h"

#include "tests/unit/unit.h"

#include <stdlib.h>

enum { READ = 10, WRITE = 11, OTHER = 12, WORK_NS = 2130, CALLS = 200000 };

static struct {
    struct sleeps sleeps;
    struct usage usage;
    uint64_t now_ns, asleep_ns, blocked_ns, readings, sleep_count, wait_count;
} world;

struct usage sleeps_read_usage(bool current) {
    (void)current;
    world.readings++;
    struct usage usage = world.usage;
    usage.cpu_ns -= usage.cpu_ns % 1000; /* getrusage gives microseconds */
    return usage;
}

static void begin(void) {
    world = (__typeof__(world)){.now_ns = 1};
    srandom(1);
    sleeps_init(&world.sleeps, world.now_ns);
}

static struct sleep call(uint32_t stack, uint64_t asleep_ns, uint64_t preempted_ns) {
    uint64_t ran_ns = 0, since_ns = world.now_ns += 1000;
    world.usage.cpu_ns += 1000;
    sleeps_begin(&world.sleeps, stack, CALL_WORKS, since_ns, &ran_ns);
    world.now_ns += WORK_NS + asleep_ns + preempted_ns;
    world.usage.cpu_ns += WORK_NS;
    world.usage.switches += asleep_ns > 0;
    world.usage.preemptions += preempted_ns > 0;
    world.asleep_ns += asleep_ns;
    struct sleep sleep = sleeps_end(&world.sleeps, stack, CALL_WORKS, since_ns, world.now_ns);
    world.blocked_ns += sleep.blocked_ns;
    world.sleep_count += asleep_ns > 0;
    world.wait_count += sleep.blocked_ns > 0;
    return sleep;
}

static uint64_t about(uint64_t time_ns) {
    return time_ns + (uint64_t)random() % time_ns;
}

static uint64_t sometimes(long one_in, uint64_t time_ns) {
    return random() % one_in ? 0 : about(time_ns);
}

static void assert_total_is_right(void) {
    assert_between(world.blocked_ns, world.asleep_ns * 98 / 100, world.asleep_ns * 102 / 100);
}

static void pass_to_and_fro(void) {
    for (int i = 0; i < CALLS; i++) {
        call(WRITE, 0, 0);
        call(READ, about(5000), 0);
    }
}

TEST(steady_calls_need_few_readings) {
    begin();
    pass_to_and_fro();
    assert_total_is_right();
    assert_true(world.readings < CALLS / 10);
}

TEST(sleeps_as_brief_as_their_work_need_few_readings) {
    begin();
    for (int i = 0; i < CALLS; i++) {
        call(WRITE, 0, 0);
        call(READ, about(1500), 0);
    }
    assert_between(world.blocked_ns, world.asleep_ns * 999 / 1000, world.asleep_ns * 1001 / 1000);
    assert_true(world.readings < CALLS / 10);
}

TEST(sleeps_of_many_lengths_are_soon_learnt) {
    begin();
    for (int i = 0; i < 1000; i++)
        call(READ, 400000 - 390 * (uint64_t)i, 0);
    assert_total_is_right();
    assert_int_equal(world.wait_count, world.sleep_count);
    assert_true(world.readings < 300);
}

TEST(a_first_sleep_among_many_briefer_calls_is_counted) {
    begin();
    for (int i = 0; i < 1000; i++)
        call(WRITE, 0, 0);
    assert_between(call(WRITE, 10000, 0).blocked_ns, 9000, 11000);
}

TEST(the_total_holds_however_rare_the_sleeps_are) {
    for (long one_in = 2; one_in < 3000; one_in *= 3) {
        begin();
        for (int i = 0; i < 10 * CALLS; i++)
            call(WRITE, sometimes(one_in, 10000), 0);
        assert_total_is_right();
    }
}

TEST(preemption_does_not_pass_for_sleep) {
    for (long one_in = 2; one_in < 3000; one_in *= 3) {
        begin();
        for (int i = 0; i < CALLS; i++) {
            uint64_t asleep_ns = random() % one_in ? about(5000) : 0;
            call(WRITE, 0, sometimes(one_in, 5000));
            call(READ, asleep_ns, asleep_ns ? 0 : about(5000));
        }
        assert_total_is_right();
    }
}

TEST(a_stack_that_stops_sleeping_is_soon_found_out) {
    begin();
    pass_to_and_fro();
    for (int i = 0; i < CALLS; i++)
        call(READ, 0, about(5000));
    assert_total_is_right();
}

TEST(a_long_wait_is_measured_even_after_a_wrong_guess) {
    const uint32_t stacks[] = {READ, WRITE, OTHER};
    for (size_t i = 0; i < sizeof(stacks) / sizeof(*stacks); i++) {
        begin();
        pass_to_and_fro();
        while (!call(READ, 0, 7000).is_guess)
            pass_to_and_fro();
        struct sleep sleep = call(stacks[i], 100000000, 0);
        assert_false(sleep.is_guess);
        assert_between(sleep.blocked_ns, 99000000, 101000000);
    }
}

TEST(a_long_preemption_amid_guesses_is_no_wait) {
    begin();
    pass_to_and_fro();
    assert_int_equal(call(WRITE, 0, 4000000).blocked_ns, 0);
}

TEST(a_vfork_childs_figures_are_not_taken_for_the_parents) {
    begin();
    pass_to_and_fro();
    struct usage parents = world.usage;
    world.usage = (struct usage){0};
    assert_int_equal(call(OTHER, 2000000, 0).ran_ns, 0);
    world.usage = parents;
    assert_true((uint64_t)call(OTHER, 2000000, 0).ran_ns <= 1000000);
}

UNIT_MAIN(UNIT(a_vfork_childs_figures_are_not_taken_for_the_parents), UNIT(steady_calls_need_few_readings),
          UNIT(sleeps_as_brief_as_their_work_need_few_readings), UNIT(sleeps_of_many_lengths_are_soon_learnt),
          UNIT(a_first_sleep_among_many_briefer_calls_is_counted), UNIT(the_total_holds_however_rare_the_sleeps_are),
          UNIT(preemption_does_not_pass_for_sleep), UNIT(a_stack_that_stops_sleeping_is_soon_found_out),
          UNIT(a_long_wait_is_measured_even_after_a_wrong_guess), UNIT(a_long_preemption_amid_guesses_is_no_wait))
