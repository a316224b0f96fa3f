/* The process's resident memory as the kernel sees it, and libprof's own part of it. Needs the cold lock. */
#pragma once

#include "preload/sys/ledger.h"

/* Updates the ledger's header. Counting our own pages is the dear part, and with `roughly` that is left until the whole
 * has moved by a sixteenth. */
struct ledger_resident resident_read(bool roughly);

/* The resident size alone, which is much cheaper and needs no lock; 0 if it cannot be read. */
uint64_t resident_read_total(void);
