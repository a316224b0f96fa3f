/* Keeps the ledgers of dead processes from piling up in a file system that is memory, and that others use. */
#pragma once

#include <stdbool.h>

/* Removes those that an exec left, and the oldest past 256 or a quarter of the file system. With `thorough`, or when it
 * has to make room, also those that are written out, a week old, or in the user's own folder and meant for a folder
 * that has gone, and the rules of runs that are over. Each ledger that held a profile is counted; see
 * common/discarded.h. `chosen` is as for ledger_folder_open. */
void sweep_ledgers(const char *chosen, bool thorough);
