/* Wrappers by behaviour: functions that only pass on to an allocator or a wait, for many callers.
 * docs/analyzer.md states the rule. */
#pragma once

#include "analyzer/model/view.h"

/* Adds them to the view. */
void wrappers_infer(struct view *view);
