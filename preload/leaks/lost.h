/* Adds up the lost blocks in the table `leaks`. For use under the slow-path lock. */
#pragma once

#include "preload/leaks/graph.h"

/* Call it once the roots have been reached. False when there is no room. */
bool lost_record(struct graph *graph);
