/* The allocator's part of a census. Private to the census's files. */
#pragma once

#include "preload/memory/census_count.h"

enum census_place { PLACE_BREAK, PLACE_ARENA, PLACE_OTHER };

/* For private pages that have no other owner. Those that are neither the allocator's nor inherited are left out.
 * Returns the address that it has reached, which is past the range's start. */
uintptr_t census_count_heap(struct census_count *count, struct range range, enum census_place place);
