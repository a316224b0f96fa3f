/* What copy-on-write cost: the pages that forked children wrote, at the stacks that allocated them before the fork. */
#pragma once

#include "analyzer/profile/build.h"

/* Fills TABLE_COPIED and `copying_children`, for the moment at which the children then alive had most copies. A process
 * whose copies are not known gets no row. The profile must be sorted. */
void copies_derive(const struct profile *profile);
