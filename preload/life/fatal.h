/* Hidden handlers that stand in for SIG_DFL, write the profile, and let the signal end the process as before. */
#pragma once

#include <signal.h>
#include <stddef.h>

void fatal_cover_all(void);

/* For a child that has become PID 1. */
void fatal_uncover_all(void);

/* Call it after the host may have set SIG_DFL. Keeps errno. */
void fatal_cover(int number);

/* Call it when the host has set an alternate stack. Keeps errno. */
void fatal_note_stack(size_t size);

/* Turns our handler, in what the kernel reported, back into the action that the host left. */
void fatal_hide(int number, struct sigaction *action);
