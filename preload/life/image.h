/* Starts the recording of a process image, and says what is recorded when. */
#pragma once

#include "preload/record/state.h"

/* Starts it unless that has been tried, and returns whether it is being recorded. */
bool image_start(void);

/* Whether the caller is the process being recorded, and not a child of vfork in its memory. */
bool image_is_own(void);

/* Whether it is such a child, be its parent recorded or not. */
bool image_is_vforked(void);

/* Sets the gates for the window, the pause and the end. With `forget`, threads drop what they remember of code. */
void image_update_gates(bool forget);

void image_set_paused(bool paused);

/* Forgets unloaded code: the module whose link map is `freed`, or with NULL any that has gone. */
void image_note_unload(const void *freed);
