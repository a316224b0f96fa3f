/* The process's resident memory as the kernel sees it, and libprof's own part of it. Needs the slow-path lock. */
#pragma once

#include "preload/sys/ledger.h"

/* Updates the ledger's header. Counting libprof's own pages is the expensive part, so `roughly` reuses the last count
 * until the resident size has changed by a sixteenth. */
struct ledger_resident resident_read(bool roughly);

/* The resident size alone, which is much cheaper and needs no lock; 0 if it cannot be read. */
uint64_t resident_read_total(void);
