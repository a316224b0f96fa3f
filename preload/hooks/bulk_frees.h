/* Counts the frees that an allocator is about to make all at once. Call these before the real function: afterwards it
 * no longer knows the blocks, and another thread may have their addresses. */
#pragma once

#include "preload/sys/patches.h"

/* For a patch of ROLE_DESTROY_HEAP, ROLE_CONTROL or ROLE_CONTROL_BY_MIB. Returns whether it counted any. */
bool bulk_frees_note(const struct patch *patch, const long arguments[PLAN_ARGUMENTS]);
