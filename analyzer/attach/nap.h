/* Finds out when a thread fell asleep, from the scheduler's figures in /proc. The rest of a timeout depends on that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros if the thread was not asleep, or if the kernel does not tell. */
struct nap {
    uint64_t ran_ns; /* when it last ran, by the scheduler's clock of `cpu` */
    uint64_t cpu_ns, sleeps, seen_ns;
    int cpu;
};

/* For just before the thread is stopped. */
struct nap nap_observe(int pid, int tid);

/* For once it has stopped. The result is on CLOCK_MONOTONIC, and errs on the late side: it is the present if the thread
 * may have been in another call by then. */
uint64_t nap_find_start_ns(const struct nap *nap, int pid, int tid);
