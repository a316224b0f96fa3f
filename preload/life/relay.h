/* Hidden handlers that stand in for those of the host's that ask for the alternate stack, which is then ours; see
 * sys/signal_stack.h. They are needed only if threads_have_signal_stacks. */
#pragma once

#include <signal.h>

void relay_cover_all(void);

/* Call it after the host has set an action. Keeps errno. */
void relay_cover(int number);

/* Turns our handler, in what the kernel reported, back into the action that the host set. */
void relay_hide(int number, struct sigaction *action);
