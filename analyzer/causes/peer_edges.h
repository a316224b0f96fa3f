/* Turns each node's peers into edges. A wait that was kept as a slice picks its peer by when it ended, and is
 * attributed to the slices of that peer which overlap it. All other waiting is divided as the peer's total time is. */
#pragma once

#include "analyzer/causes/graph.h"

void peer_edges_link(struct graph *graph);
