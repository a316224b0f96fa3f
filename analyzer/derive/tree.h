/* Works out the peak of each run's PSS, and what its processes shared, from the looks and the processes' own figures.
 */
#pragma once

#include "analyzer/profile/build.h"

/* Call it once the processes are sorted and filtered. A run that lacks some of its processes gets no peak. */
void tree_derive(const struct profile *profile);
