#include "analyzer/base/quantity.h"

#include "tests/unit/unit.h"

TEST(sizes_have_three_digits) {
    assert_string_equal(BYTES_TEXT(0), "0 B");
    assert_string_equal(BYTES_TEXT(1023), "1023 B");
    assert_string_equal(BYTES_TEXT(1536), "1.50 KiB");
    assert_string_equal(BYTES_TEXT(10 * 1024 - 1), "10.0 KiB");
    assert_string_equal(BYTES_TEXT((1 << 20) - 1), "1.00 MiB");
    assert_string_equal(BYTES_TEXT(-(3 << 20)), "-3.00 MiB");
    assert_string_equal(BYTES_TEXT(INT64_MAX), "8192 PiB");
}

TEST(times_round_up_into_the_next_unit) {
    assert_string_equal(TIME_TEXT(0), "0");
    assert_string_equal(TIME_TEXT(999), "999 ns");
    assert_string_equal(TIME_TEXT(999999), "1.00 ms");
    assert_string_equal(TIME_TEXT(48500000000), "48.5 s");
}

TEST(counts_are_grouped) {
    assert_string_equal(COUNT_TEXT(999), "999");
    assert_string_equal(COUNT_TEXT(-123456), "-123,456");
    assert_string_equal(COUNT_TEXT(INT64_MIN), "-9,223,372,036,854,775,808");
}

TEST(only_the_whole_is_100_percent_and_only_nothing_is_0) {
    assert_string_equal(SHARE_TEXT(5, 5), "100%");
    assert_string_equal(SHARE_TEXT(999999, 1000000), "99.9%");
    assert_string_equal(SHARE_TEXT(97, 100), "97%");
    assert_string_equal(SHARE_TEXT(4, 1000), "0.4%");
    assert_string_equal(SHARE_TEXT(1, 1000000), "<0.1%");
    assert_string_equal(SHARE_TEXT(0, 5), "0%");
    assert_string_equal(SHARE_TEXT(0, 0), "0%");
}

TEST(arithmetic_does_not_wrap) {
    assert_int_equal(quantity_add(INT64_MAX, 1), INT64_MAX);
    assert_int_equal(quantity_add(INT64_MIN, -1), INT64_MIN);
    assert_int_equal(quantity_scale(INT64_MAX, INT64_MAX - 1, INT64_MAX), INT64_MAX - 1);
    assert_int_equal(quantity_scale(7, 0, 0), 0);
}

UNIT_MAIN(UNIT(sizes_have_three_digits), UNIT(times_round_up_into_the_next_unit), UNIT(counts_are_grouped),
          UNIT(only_the_whole_is_100_percent_and_only_nothing_is_0), UNIT(arithmetic_does_not_wrap))
