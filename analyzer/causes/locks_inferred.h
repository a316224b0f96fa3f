/* Finds the futexes, semaphores and conditions that serve as locks; docs/waits.md states the rule.
 *
 * Their waits get a lock in the profile, and their holders get rows of blame, so that every metric and format treats
 * them as any other. Holders in other processes get theirs in the same way. */
#pragma once

#include "analyzer/causes/graph.h"

void locks_infer(struct graph *graph);
