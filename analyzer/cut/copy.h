/* Copies of a profile, so that one reading can be cut in many ways. */
#pragma once

#include "analyzer/profile/profile.h"

/* The processes that ran between these two times of the run, with what their metrics need and no more. The copy borrows
 * the profile's names and modules. */
struct profile *copy_profile(const struct profile *profile, int64_t from_ns, int64_t to_ns);
