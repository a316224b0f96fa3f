/* A thread's share of time/sleeps.h. */
#pragma once

#include <stdint.h>

enum { SLEEPS_PREDICTORS = 64 };

struct usage {
    uint64_t cpu_ns; /* only sure to be current just after a switch */
    long switches, preemptions;
};

struct sleeps {
    struct usage usage; /* at `woke_ns`, but for the switches, which are those expected by now */
    uint64_t woke_ns;   /* the end of the last sleep that the kernel was asked about */
    uint64_t last_call_ns;
    uint64_t guessed_blocked_ns;                        /* since `woke_ns` */
    uint32_t guesses, guessed_sleeps, longest_guess_ns; /* since the last reading */
    uint32_t checks_due;
    uint64_t blocked_ns, error_bound_ns;
    struct predictor {
        uint32_t stack;
        uint32_t awake_below_ns;
        uint32_t work_ns; /* in a call that sleeps */
        uint32_t ran_ns : 24, hits : 8;
    } predictors[SLEEPS_PREDICTORS];
};
