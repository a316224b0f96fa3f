/* Writes the profile when a process image ends. A signal handler may call these. */
#pragma once

#include "include/ledger.h"

/* Only the first call in an image writes. `code` is the status or the signal. */
void finish_image(enum ledger_ending ending, int code);

/* The same, from one of exit's handlers. */
void finish_in_exit(int status);

/* Takes that back, after an exec or a daemon call that failed. Keeps errno. */
void finish_undo(void);

/* Writes the profile so far to `path`. Returns 0 or a negated error number. */
int finish_snapshot(const char *path);
