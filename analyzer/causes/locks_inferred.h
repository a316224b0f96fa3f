/* Finds the futexes, semaphores and conditions that serve as locks.
 *
 * After three in ten of its waits, the waiter signalled the same object itself. For a condition it did so in the
 * function that had woken it, and not the one that it waited in: a queue's users fail that test. Or else the wrappers
 * around the wait call themselves a mutex or a lock. A semaphore on the heap also needs one waiter to have woken
 * another, since runtimes make events of those.
 *
 * Their waits get a lock in the profile, and their holders get rows of blame, so that every metric and format treats
 * them as any other. Holders in other processes get theirs in the same way. */
#pragma once

#include "analyzer/causes/graph.h"

void locks_infer(struct graph *graph);
