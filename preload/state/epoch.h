/* Says what is recorded when, by setting the words that life/gate.h compares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Numbers a new process image. Needs the slow-path lock. */
void epoch_begin_image(void);

/* Sets the gates for the window, the pause and the end. With `forget`, threads drop what they remember of code. */
void epoch_update_gates(bool forget);

void epoch_set_paused(bool paused);

/* Forgets unloaded code: the module whose link map is `freed`, or with NULL any that has gone. */
void epoch_note_unload(const void *freed);
