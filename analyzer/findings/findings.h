/* What is worth reporting about a profile, and in what order. */
#pragma once

#include "analyzer/findings/finding.h"

/* A new array of struct finding, the gravest first. What the recording was made for goes before the rest. */
GArray *findings_collect(struct view *view);

/* The same for deadlocks and hangs alone. */
GArray *findings_of_hangs(struct view *view);

/* And for the allocations that failed, the latest first. */
GArray *findings_of_failures(struct view *view);

/* The one about mappings that nothing points to. False if there is none. */
bool findings_of_lost_mappings(struct view *view, struct finding *finding);

struct named_cycle findings_name_cycle(const struct leak_cycle *cycle);
