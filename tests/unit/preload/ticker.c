/* The ticker on made-up readings, and beside the real clock. */
#include "preload/sys/ticker.h"

#include "tests/unit/unit.h"

static const uint64_t MS = 1000000;

/* A counter of 2 GHz, read each millisecond up to the fifth. */
static struct ticker steady(void) {
    struct ticker ticker = {0};
    for (uint64_t i = 1; i <= 5; i++)
        ticker_set(&ticker, i * 2 * MS - 40, SECOND_NS + i * MS, i * 2 * MS + 40);
    return ticker;
}

TEST(a_reading_serves_for_the_next_millisecond_only) {
    struct ticker ticker = steady();
    assert_int_equal(ticker_time_at(&ticker, 11 * MS), SECOND_NS + 5 * MS + MS / 2);
    assert_int_equal(ticker_time_at(&ticker, 12 * MS), 0);
    assert_int_equal(ticker_time_at(&ticker, 10 * MS - 1), 0);
}

TEST(an_interrupted_reading_is_not_used) {
    struct ticker ticker = steady();
    ticker_set(&ticker, 12 * MS, SECOND_NS + 6 * MS, 13 * MS);
    assert_int_equal(ticker_time_at(&ticker, 13 * MS), 0);
}

TEST(a_counter_that_jumps_is_not_used_until_it_is_steady_again) {
    static const uint64_t jumps[] = {100000, 7 * SECOND_NS, -UINT64_C(9000000), -UINT64_C(2000000)};
    for (size_t i = 0; i < COUNT_OF(jumps); i++) {
        struct ticker ticker = steady();
        for (uint64_t at = 6; at <= 8; at++) {
            uint64_t ticks = at * 2 * MS + jumps[i];
            ticker_set(&ticker, ticks, SECOND_NS + at * MS, ticks);
            assert_int_equal(ticker_time_at(&ticker, ticks + 100), at == 8 ? SECOND_NS + at * MS + 50 : 0);
        }
    }
}

TEST(it_stays_within_a_microsecond_of_the_real_clock) {
    ticker_init();
    struct ticker ticker = {0};
    for (int i = 0; i < 1000000; i++) {
        uint64_t before_ns = clock_now_ns();
        uint64_t now_ns = ticker_now_ns(&ticker);
        uint64_t after_ns = clock_now_ns();
        assert_between(now_ns, before_ns - 1000, after_ns + 1000);
    }
}

UNIT_MAIN(UNIT(a_reading_serves_for_the_next_millisecond_only), UNIT(an_interrupted_reading_is_not_used),
          UNIT(a_counter_that_jumps_is_not_used_until_it_is_steady_again),
          UNIT(it_stays_within_a_microsecond_of_the_real_clock))
