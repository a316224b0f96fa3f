#include "preload/sys/ticker.h"

#include "common/files.h"

#include <string.h>

enum {
    SPAN_NS = 1000000,
    MAX_READING_TICKS = 1000, /* a slower reading was interrupted */
    RATE_AGREEMENT = 4096,    /* two rates must agree to one part in this many, which they do not after a suspend */
};

static bool is_counter_sound;

/* The kernel keeps time by the counter only if that is steady, and the same on every CPU. */
void ticker_init(void) {
    char name[32];
    is_counter_sound =
        CPU_TICK_SOURCE[0] &&
        files_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", name, sizeof(name)) > 0 &&
        !strcmp(name, CPU_TICK_SOURCE "\n");
}

void ticker_set(struct ticker *ticker, uint64_t ticks_before, uint64_t time_ns, uint64_t ticks_after) {
    uint64_t ticks = ticks_before + (ticks_after - ticks_before) / 2;
    bool is_early = time_ns - ticker->time_ns < SPAN_NS / 2;
    if (ticks_after - ticks_before > MAX_READING_TICKS || is_early)
        return;
    double ns_per_tick = (double)(time_ns - ticker->time_ns) / (double)MAX(ticks - ticker->ticks, 1U);
    uint64_t rate = (uint64_t)(MIN(ns_per_tick, SPAN_NS) * (double)(UINT64_C(1) << TICKER_RATE_BITS));
    bool agrees = MAX(rate, ticker->rate) - MIN(rate, ticker->rate) < rate / RATE_AGREEMENT;
    *ticker = (struct ticker){ticks, time_ns, rate, agrees ? ((uint64_t)SPAN_NS << TICKER_RATE_BITS) / rate : 0};
}

uint64_t ticker_read_clock(struct ticker *ticker) {
    if (!is_counter_sound || PEEK(clock_counter_is_off))
        return clock_now_ns();
    uint64_t ticks_before = cpu_ticks();
    uint64_t time_ns = clock_now_ns();
    ticker_set(ticker, ticks_before, time_ns, cpu_ticks());
    return time_ns;
}
