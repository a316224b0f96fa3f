/* Hidden handlers that stand in for the host's where threads have a signal stack of ours, so that the host's run where
 * they would have and see their own stack; see sys/signal_stack.h. */
#pragma once

#include "preload/sys/kernel_action.h"

#include <stdbool.h>

bool relay_is_needed(void);

void relay_cover_all(void);

/* Call it after the host has set an action. Keeps errno. */
void relay_cover(int number);

/* Turns our handler, in what the kernel reported, back into the action that the host set. */
void relay_hide(int number, struct kernel_action *action);
