/* The two series stand in for libm, which the host may not have loaded. */
#include "preload/heap/alloc_sampler.h"

#define LN_2 0.6931471805599453

/* -ln(bits / 2^64) */
static double exponential(uint64_t bits) {
    int halvings = __builtin_clzll(bits | 1);
    double fraction = (double)((bits | 1) << halvings) * 0x1p-64;
    double ratio = (1 - fraction) / (1 + fraction);
    double sum = 0;
    for (int power = 17; power > 0; power -= 2)
        sum = sum * ratio * ratio + 1.0 / power;
    return halvings * LN_2 + 2 * ratio * sum;
}

/* 1 - exp(-x), which keeps its precision for a small x. */
static double chance_of_a_point(double x) {
    if (x > 40)
        return 1;
    int doublings = 0;
    for (; x > 1.0 / 64; doublings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5))));
    for (; doublings > 0; doublings--)
        chance *= 2 - chance;
    return chance;
}

static bool takes_every_byte(void) {
    return ledger.header->settings.sample_bytes == 1;
}

void alloc_sampler_draw(struct thread *thread) {
    const struct ledger_settings *settings = &ledger.header->settings;
    double gap = takes_every_byte() ? 0 : exponential(thread_random(thread)) * (double)settings->sample_bytes;
    local.until_sample = settings->events & EVENT_HEAP ? (size_t)MIN(gap, 0x1p62) : SIZE_MAX;
}

uint64_t alloc_sampler_round(double value, uint64_t random) {
    return (uint64_t)(value + (double)(random >> 11) * 0x1p-53);
}

struct weight alloc_sampler_weigh(uintptr_t address, size_t size) {
    double points = ((double)size + 1) / (double)ledger.header->settings.sample_bytes;
    double count = takes_every_byte() ? 1 : 1 / chance_of_a_point(points);
    uint64_t hash = address * HASH_MULTIPLIER;
    return (struct weight){(int64_t)alloc_sampler_round(count * (double)size, hash),
                           (uint32_t)alloc_sampler_round(count, hash), count};
}
