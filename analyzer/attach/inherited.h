/* The waits that were going on when the library came. No wrapper will see them end, so they are watched from here. */
#pragma once

#include "analyzer/attach/library.h"

/* Tells the library of every thread and its wait. Returns an array of what is to be watched. */
GArray *inherited_hand_over(struct borrowed *borrowed);

/* Notes in the ledger, which is open for writing, the waits that have ended, and who holds each mutex now. */
void inherited_watch(GArray *watched, const struct target *target, int ledger_fd);
