/* Whether a call slept, and for how long. Without that test, preemption would pass for blocking.
 *
 * getrusage counts a thread's voluntary context switches, but it costs as much as a brief call itself. So each stack
 * has a predictor: a length below which its calls do not sleep, and one from which they do. After enough hits in a row,
 * the predictor guesses for that stack's brief calls, except those between the two lengths. The next getrusage checks
 * all guesses since the last one against the kernel's count and CPU time. The time that wrong guesses may stand for is
 * added to one of two error bounds, for sleeps that were missed and for those that did not happen. A thread makes
 * either kind of guess only while its bound is under a hundredth of the thread's blocked time.
 *
 * Two cheaper signs do not serve: the kernel leaves `rseq` alone when a thread sleeps in a system call, and Debian
 * gives perf's records of switches only to root. */
#pragma once

#include "preload/state/sleeps_state.h"
#include "preload/sys/compiler.h"

#include <stdbool.h>

enum {
    SLEEPS_TRUSTED_HITS = 32,
    SLEEPS_MAX_GUESSES = 128,         /* before the predictors are trained again */
    SLEEPS_BRIEF_AWAKE_NS = 50000,    /* a longer call is never guessed not to have slept */
    SLEEPS_BRIEF_ASLEEP_NS = 1000000, /* or this long, to have slept */
    SWITCHES_UNKNOWN = INT32_MIN,     /* a forked child's count may start a little below 0 */
};

enum call_sort {
    CALL_LOCKS, /* never guessed, since blame rests on it, and nothing is done before it that would add to contention */
    CALL_RESTS, /* it uses the CPU for a few microseconds, and a sleep should show its true length */
    CALL_WORKS,
};

/* Small enough to be returned in registers. */
struct sleep {
    uint64_t blocked_ns;  /* 0 if it did not sleep */
    uint64_t ran_ns : 62; /* on the CPU since the sleep before */
    bool is_guess : 1;
    bool may_be_preemption : 1; /* the kernel would not say */
};

INLINE struct predictor *sleeps_predictor(struct sleeps *sleeps, uint32_t stack) {
    return &sleeps->predictors[(stack * HASH_MULTIPLIER >> 32) % SLEEPS_PREDICTORS];
}

/* For the calling thread. */
struct usage sleeps_read_usage(bool current);

void sleeps_init(struct sleeps *sleeps, uint64_t now_ns);

/* A call begins. Returns whether that took a system call. Adds to `ran_ns` what came before a sleep that no wrapper
 * saw. */
bool sleeps_begin(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t now_ns, uint64_t *ran_ns);

struct sleep sleeps_end(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t since_ns, uint64_t now_ns);
