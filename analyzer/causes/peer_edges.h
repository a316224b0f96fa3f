/* Turns each node's peers into edges. Where the waiter's slices are kept, they pick the peer by when the wait ended and
 * are laid over that peer's slices. The rest is divided as the peer's other time is. */
#pragma once

#include "analyzer/causes/graph.h"

void peer_edges_link(struct graph *graph);
