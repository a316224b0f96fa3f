/* Where a thread ran while others waited for it, by the samples of the cpu event. */
#pragma once

#include "analyzer/causes/graph.h"

struct running {
    const struct location *location; /* NULL if there are too few samples, or no function has half of them */
    const struct location *helper;   /* a small one inside it that has most of those; or NULL */
    int64_t samples, total;
};

/* For the threads of a group: while they held the lock of that name, or with NULL while they kept others waiting. */
struct running running_find(struct graph *graph, const struct thread_group *group, const char *lock);
