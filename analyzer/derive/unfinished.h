/* What was going on when the profile was taken. */
#pragma once

#include "analyzer/profile/build.h"

/* Gives the current waits their slices, puts all slices in order, and drops those that were recorded twice. A thread
 * gets the holds that it took before an attach, and the long wait that only the process's end cut short. */
void unfinished_derive(struct process *process);
