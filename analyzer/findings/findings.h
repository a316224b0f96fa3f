/* What is worth reporting about a profile, and in what order. */
#pragma once

#include "analyzer/findings/finding.h"

/* A new array of struct finding, the gravest first. */
GArray *findings_collect(struct view *view);

/* The same for deadlocks and hangs alone. */
GArray *findings_of_hangs(struct view *view);
