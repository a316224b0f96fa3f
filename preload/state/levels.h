/* Running totals of live memory, and its rows by size class, so that a point of the timeline reads only the largest
 * rows. Needs the slow-path lock. */
#pragma once

#include "preload/sys/ledger.h"

/* Takes in what has changed in a heap site, a record of foreign frees, or a row of mappings. */
void levels_update(uint32_t ref);

/* Sets the point's heap, mappings and shares. */
void levels_read(struct ledger_point *point);
