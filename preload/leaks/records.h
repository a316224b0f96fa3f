/* The ledger's cells for what a scan finds. Each scan uses those of the last again. Needs the slow-path lock. */
#pragma once

#include "preload/sys/ledger.h"

/* A copy of the process cannot add to the ledger, so it gets its room before it is made. */
void records_reserve(uint32_t cells);

/* Drops what the last scan found. */
void records_begin(bool is_copy);

/* A zeroed record of one cell; NULL when there is no room. */
void *records_add(enum record_kind kind, uint16_t thread, uint32_t stack);
