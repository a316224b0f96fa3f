/* Finds who may have ended a wait where the library could not record it: the other end of a channel, the thread or
 * child that is joined, or a waker whose recent waits did not reach back far enough. */
#pragma once

#include "analyzer/causes/graph.h"

/* That much of the node's time is to be attributed to this thread. */
void peers_add(struct node *node, struct task *task, double time_ns);

void peers_link(struct graph *graph);

/* A new array of struct peer: the threads that could end this one's wait of that kind on the channel. */
GArray *peers_on_channel(struct graph *graph, const struct thread *thread, int kind, int32_t channel);

/* The same for the main threads of a process's children. */
GArray *peers_in_children(struct graph *graph, const struct process *process);
