/* The edges that the library could not record: to the other end of a channel, to the thread or child that is awaited,
 * and to a waker whose trail did not reach back far enough. The slices say what such a peer did meanwhile. */
#pragma once

#include "analyzer/causes/graph.h"

/* That much of the node's time is to be explained by this thread. */
void peers_add(struct node *node, struct task *task, double time_ns);

void peers_link(struct graph *graph);

/* A new array of struct peer: the threads that could end this one's wait of that kind on the channel. */
GArray *peers_on_channel(struct graph *graph, const struct thread *thread, int kind, int32_t channel);

/* The same for the first threads of a process's children. */
GArray *peers_in_children(struct graph *graph, const struct process *process);
