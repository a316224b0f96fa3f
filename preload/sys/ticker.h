/* CLOCK_MONOTONIC at under half its price, for lengths of time within one thread.
 *
 * The thread reads the real clock once a millisecond and the processor's tick counter in between, at the rate that the
 * last two readings gave. A result may be off by tens of nanoseconds, so a later one may be that much smaller. */
#pragma once

#include "preload/sys/clock.h"
#include "preload/sys/cpu.h"

enum { TICKER_RATE_BITS = 32 };

/* All zeros is a new one. */
struct ticker {
    uint64_t ticks, time_ns; /* at the last reading */
    uint64_t rate;           /* nanoseconds per tick, in fixed point */
    uint64_t reach;          /* the ticks for which that reading serves; 0 while the rate is uncertain */
};

/* Until this is called, every time is the real clock's. */
void ticker_init(void);

/* Takes a reading of the clock that lay between two of the counter. */
void ticker_set(struct ticker *ticker, uint64_t ticks_before, uint64_t time_ns, uint64_t ticks_after);

uint64_t ticker_read_clock(struct ticker *ticker);

/* 0 if the last reading is too old. */
INLINE uint64_t ticker_time_at(const struct ticker *ticker, uint64_t ticks) {
    uint64_t passed = ticks - ticker->ticks;
    return LIKELY(passed < ticker->reach) ? ticker->time_ns + (passed * ticker->rate >> TICKER_RATE_BITS) : 0;
}

INLINE uint64_t ticker_estimate_ns(const struct ticker *ticker) {
    return UNLIKELY(PEEK(clock_counter_is_off)) ? 0 : ticker_time_at(ticker, cpu_ticks());
}

INLINE uint64_t ticker_now_ns(struct ticker *ticker) {
    return ticker_estimate_ns(ticker) ?: ticker_read_clock(ticker);
}

/* For a caller that a signal handler may interrupt. */
INLINE uint64_t ticker_peek_ns(const struct ticker *ticker) {
    return ticker_estimate_ns(ticker) ?: clock_now_ns();
}
