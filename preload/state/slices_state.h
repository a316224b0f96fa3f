/* A thread's share of time/slices.h. */
#pragma once

#include <stdint.h>

/* A ring of records. Among the recent, the one after `last` is the oldest. */
struct slices_list {
    uint32_t last; /* ref */
    uint32_t count;
};

struct slices_sums {
    uint64_t ran_ns, blocked_ns, alloc_bytes;
};

struct slices {
    struct slices_list recent, slowest;
    struct slices_sums before; /* the thread's totals at its last recent slice */
    uint64_t sampled_ns;       /* its last CPU sample */
    uint32_t sampled_stack;
    uint32_t refused_stack; /* `slowest`, as it is now, has no place for a slice of this stack up to that length */
    uint64_t refused_ns;
};
