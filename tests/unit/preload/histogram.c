#include "preload/state/histogram.h"

#include "tests/unit/unit.h"

TEST(a_small_histogram_loses_nothing_as_it_grows) {
    uint64_t random = 1;
    for (unsigned count = 1; count < 200; count++) {
        struct ledger_histogram expected = {0};
        uint32_t ref = 0;
        for (unsigned i = 0; i < count; i++) {
            random = random * HASH_MULTIPLIER + 1;
            uint64_t value = random >> (count % 2 ? 62 : 20), weight = 1 + (random >> 30) % 40;
            histogram_add(&ref, value, weight);
            histogram_add_to(&expected, value, weight);
        }
        assert_true(count > LEDGER_FEW_BUCKETS || ledger_histogram_is_small(ledger_at(ref)));
        assert_memory_equal(&histogram_full(&ref)->sum, &expected.sum, sizeof(expected) - sizeof(expected.head));
    }
}

UNIT_MAIN(UNIT(a_small_histogram_loses_nothing_as_it_grows))
