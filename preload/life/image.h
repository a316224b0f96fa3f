/* Starts the recording of a process image. */
#pragma once

#include "include/ledger/attach.h"
#include "preload/state/state.h"

/* Starts it unless that has been tried, and returns whether it is being recorded. */
bool image_start(void);

/* Starts one in a process that has been attached to, and has none. */
bool image_attach(const struct attach_start *request);

/* Gives back all memory of one that has ended. No other thread may be running, nor in the midst of recording. */
void image_release(void);

/* Whether the caller is the process being recorded, and not a child of vfork in its memory. */
bool image_is_own(void);

/* Whether it is such a child, be its parent recorded or not. */
bool image_is_vforked(void);
