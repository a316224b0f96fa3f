/* The sampler's own series against libm, and its estimates against the truth. */
#include "preload/heap/alloc_sampler.h"

#include "tests/unit/unit.h"

#include <math.h>

enum { MEAN_BYTES = 4096 };

static struct ledger_header header = {.settings = {.events = EVENT_HEAP, .sample_bytes = MEAN_BYTES}};
struct ledger_view ledger = {.header = &header};

TEST(a_weight_is_the_inverse_of_the_chance) {
    for (size_t size = 0; size < 1 << 24; size += size / 3 + 1) {
        double chance = -expm1(-((double)size + 1) / MEAN_BYTES);
        assert_true(fabs(alloc_sampler_weigh(0, size).count * chance - 1) < 1e-9);
    }
}

/* A period that divides the mean would fool a sampler with fixed gaps. */
TEST(each_size_of_a_periodic_program_is_estimated_without_bias) {
    enum { ROUNDS = 2000000, KINDS = 4 };
    static const size_t sizes[KINDS] = {0, 15, 1006, 3071};
    static struct thread thread = {.random = 1};
    double counts[KINDS] = {0};
    alloc_sampler_draw(&thread);
    for (int i = 0; i < ROUNDS * KINDS; i++) {
        if (alloc_sampler_skips(sizes[i % KINDS]))
            continue;
        counts[i % KINDS] += alloc_sampler_weigh(0, sizes[i % KINDS]).count;
        alloc_sampler_draw(&thread);
    }
    for (int kind = 0; kind < KINDS; kind++) {
        double deviation = sqrt(ROUNDS * (alloc_sampler_weigh(0, sizes[kind]).count - 1));
        assert_true(fabs(counts[kind] - ROUNDS) < 4 * deviation);
    }
}

UNIT_MAIN(UNIT(a_weight_is_the_inverse_of_the_chance), UNIT(each_size_of_a_periodic_program_is_estimated_without_bias))
