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
    uint64_t guessed_blocked_ns, guessed_calls_ns; /* since `woke_ns` */
    uint32_t guesses, guessed_sleeps;              /* since the last reading */
    uint32_t longest_guess_ns[2];                  /* the same; indexed by whether the guess was a sleep */
    uint64_t error_bound_ns[2];                    /* indexed alike */
    uint64_t blocked_ns;
    uint32_t checks_due, guesses_since_training;
    int64_t missed_ns; /* blocked time that guesses have left out and have yet to make up; below 0 if they overshot */
    struct predictor {
        uint32_t stack;
        uint32_t ran_ns : 24, hits : 8;
        uint64_t awake_below_ns : 20, asleep_from_ns : 20;
        uint64_t work_ns : 20; /* in a call that sleeps */
    } predictors[SLEEPS_PREDICTORS];
};
