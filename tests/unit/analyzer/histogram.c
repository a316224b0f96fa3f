#include "analyzer/profile/histogram.h"

#include "tests/unit/unit.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

static int compare_values(const void *left, const void *right) {
    return quantity_descending(*(const int64_t *)right, *(const int64_t *)left);
}

TEST(percentiles_are_within_a_sixteenth_of_the_truth) {
    GRand *random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        int64_t values[300];
        int count = g_rand_int_range(random, 1, G_N_ELEMENTS(values));
        double most_bits = g_rand_double_range(random, 2, 50);
        struct histogram halves[2] = {0};
        for (int i = 0; i < count; i++) {
            values[i] = (int64_t)exp2(g_rand_double_range(random, 0, most_bits));
            histogram_add(&halves[i % 2], values[i]);
        }
        histogram_merge(&halves[0], &halves[1]);
        qsort(values, (size_t)count, sizeof(*values), compare_values);
        assert_int_equal(halves[0].count, count);
        assert_int_equal(halves[0].max, values[count - 1]);
        for (int percent = 1; percent <= 100; percent++) {
            int64_t truth = values[(count * percent + 99) / 100 - 1];
            assert_between(histogram_percentile(&halves[0], percent), truth - truth / 16, truth + truth / 16);
        }
        histogram_deinit(&halves[0]);
        histogram_deinit(&halves[1]);
    }
    g_rand_free(random);
}

TEST(buckets_are_eighths_of_a_power_of_two) {
    assert_int_equal(histogram_bucket_high(15), 15);
    assert_int_equal(histogram_bucket_high(16), 17);
    assert_int_equal(histogram_bucket_high(1024), 1151);
    assert_int_equal(histogram_bucket_high(INT64_MAX - 5), INT64_MAX);
}

TEST(an_empty_histogram_gives_zeros) {
    const struct histogram empty = {0};
    assert_int_equal(histogram_percentile(&empty, 50), 0);
    assert_int_equal(histogram_mean(&empty), 0);
}

UNIT_MAIN(UNIT(percentiles_are_within_a_sixteenth_of_the_truth), UNIT(buckets_are_eighths_of_a_power_of_two),
          UNIT(an_empty_histogram_gives_zeros))
