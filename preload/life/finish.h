/* Writes the profile when a process image ends. A signal handler may call these. */
#pragma once

#include "include/ledger.h"

/* Only the first call in an image writes. `code` is the status or the signal. */
void finish_image(enum ledger_ending ending, int code);

/* The same, in the handler of a signal that interrupted the code at `pc`. */
void finish_by_signal(int number, uintptr_t pc);

/* The same, as a handler for on_exit. */
void finish_in_exit(int status, void *unused);

/* For an exec or a daemon call. If it fails, the second takes the profile back. Keeps errno. */
void finish_for_now(enum ledger_ending ending);
void finish_undo(void);

/* Ends the recording of a process that was attached to, and goes on. Not for a signal handler. */
void finish_detach(void);

/* Writes the profile so far to `path`. Returns 0 or a negated error number. */
int finish_snapshot(const char *path);
