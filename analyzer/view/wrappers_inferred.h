/* Wrappers by behaviour: functions that only pass on to an allocator or a wait, for many callers.
 *
 * Such a function is small or inlined, and has three callers. For the allocator they may be counted through one layer
 * like it, their sizes differ by half, and it fills no container. For a sleep, two callers whose sleeps differ by half
 * are enough. Around a wait for a thread or an event it may be larger, and callers count through others like it. */
#pragma once

#include "analyzer/view/view.h"

/* Adds them to the view. */
void wrappers_infer(struct view *view);
