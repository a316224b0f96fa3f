/* The origins that cost time, ranked by what a fix could save.
 *
 * A group's threads that wait at the same time lose that time once. The critical path is the life of the run's main
 * thread, followed through its waits, and a loss on it counts in full. Any other loss counts for a fixed part, or for
 * as much as the path is idle, as a server's is. A loss that may be idle time counts for less still. */
#pragma once

#include "analyzer/causes/graph.h"

struct group_loss {
    const struct thread_group *group;
    double time_ns;          /* the most that one of its threads waited, or the sum if they lived in turn */
    const struct task *task; /* these three are scratch, for adding that up */
    double own_ns, mean_ns;
};

struct problem {
    const struct origin *origin; /* the key */
    double saving_ns;
    double critical_ns;        /* of a main thread's life that ends at the origin */
    double worst_ns;           /* the largest of `losses` */
    GArray *losses;            /* of the groups that waited for it, largest first */
    const struct node *victim; /* the wait that lost most to another thread; or NULL */
    double victim_ns;
    UT_hash_handle hh;
};

/* A new array of struct problem pointers, the largest saving first. Filters choose the waits that count. */
GPtrArray *ranking_of_problems(struct graph *graph);

/* A new array of nodes: the heaviest path from the problem's victim to its origin, with one node for each site. */
GPtrArray *ranking_chain(struct graph *graph, const struct problem *problem);
