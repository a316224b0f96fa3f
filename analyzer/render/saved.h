/* Writes a self-contained profile, as docs/format.md describes under "Saved profiles". */
#pragma once

#include "analyzer/profile/profile.h"

/* The profile must keep its sources. */
void saved_write(struct profile *profile, FILE *out);
