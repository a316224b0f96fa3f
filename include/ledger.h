/* The ledger: the tables of one process image, kept in a shared file mapping.
 *
 * It is a header and a run of records, each a whole number of cells. Records name each other by cell index (a "ref"),
 * never by pointer. A record's head is stored before its body, and a body of zeros is valid, so a ledger reads at any
 * moment. No field is a bool, since a damaged ledger may hold any byte. Times are CLOCK_MONOTONIC. */
#pragma once

#include "include/ledger/counters.h"
#include "include/ledger/header.h"
#include "include/ledger/histogram.h"
#include "include/ledger/locks.h"
#include "include/ledger/memory.h"
#include "include/ledger/rows.h"
#include "include/ledger/stacks.h"
#include "include/ledger/threads.h"
#include "include/ledger/times.h"

/* The build derives it from the text of those headers. A ledger with another is refused. */
extern const uint32_t ledger_layout;
