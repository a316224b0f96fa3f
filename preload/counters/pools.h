/* Counts the blocks of the program's own pools, apart from the heap. The caller holds the thread's gate. */
#pragma once

#include "preload/state/thread.h"

/* The caller's label is the pool's name, as the program gave it. */
void pools_add(struct thread *thread, const struct caller *caller, uintptr_t address, size_t size);

void pools_remove(struct thread *thread, uintptr_t address);
