/* A deadlock may run through other processes than the one that is read. */
#pragma once

#include "analyzer/profile/profile.h"

/* For a profile of one running process. If it has long waited for another process, reads its parent, siblings and
 * children as the profile's partners, as far as they run under libprof. */
void partners_read(struct profile *profile);
