#pragma once

#include "analyzer/profile/build.h"

/* Makes TABLE_ALL_SIZES, whose rows add up to the heap's, and each thread's histogram of lifetimes. */
void sizes_derive(struct process *process);
