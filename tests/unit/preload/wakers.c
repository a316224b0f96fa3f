#include "preload/waits/wakers.h"

#include "tests/unit/unit.h"

static void signal_from(uint32_t thread, uintptr_t address, bool all) {
    wakers_signal(address, (struct waker){thread, thread * 10, 0}, all);
}

TEST(a_signal_costs_nothing_while_nobody_waits) {
    uint32_t seen = wakers_enter(0x10);
    assert_true(wakers_are_awaited(0x10));
    wakers_leave(0x10, seen, false);
    assert_false(wakers_are_awaited(0x10));
}

TEST(two_waiters_claim_a_signal_each) {
    uint32_t first = wakers_enter(0x20), second = wakers_enter(0x20);
    signal_from(1, 0x20, false);
    signal_from(2, 0x20, false);
    assert_int_equal(wakers_leave(0x20, first, true).stack, 10);
    assert_int_equal(wakers_leave(0x20, second, true).thread, 2);
}

TEST(a_broadcast_wakes_all_who_waited) {
    uint32_t first = wakers_enter(0x30), second = wakers_enter(0x30);
    signal_from(1, 0x30, true);
    signal_from(2, 0x30, false);
    assert_int_equal(wakers_leave(0x30, first, true).thread, 1);
    assert_int_equal(wakers_leave(0x30, second, true).thread, 1);
}

TEST(a_flood_of_signals_does_not_hide_the_first) {
    uint32_t seen = wakers_enter(0x40);
    for (uint32_t thread = 1; thread < 100; thread++)
        signal_from(thread, 0x40, false);
    assert_int_equal(wakers_leave(0x40, seen, true).thread, 1);
}

TEST(an_earlier_signal_and_a_timeout_have_no_waker) {
    uint32_t first = wakers_enter(0x50);
    signal_from(1, 0x50, true);
    assert_int_equal(wakers_leave(0x50, wakers_enter(0x50), true).thread, 0);
    assert_int_equal(wakers_leave(0x50, first, false).thread, 0);
}

TEST(a_signal_for_another_address_of_the_slot_is_passed_over) {
    uint32_t seen = wakers_enter(0x60);
    uintptr_t other = 0x61;
    while (!wakers_are_awaited(other))
        other++;
    signal_from(1, other, true);
    assert_int_equal(wakers_leave(0x60, seen, true).thread, 0);
}

UNIT_MAIN(UNIT(a_signal_costs_nothing_while_nobody_waits), UNIT(two_waiters_claim_a_signal_each),
          UNIT(a_broadcast_wakes_all_who_waited), UNIT(a_flood_of_signals_does_not_hide_the_first),
          UNIT(an_earlier_signal_and_a_timeout_have_no_waker),
          UNIT(a_signal_for_another_address_of_the_slot_is_passed_over))
