/* Starts the recording of a process image. */
#pragma once

#include "preload/record/state.h"

/* Starts it unless that has been tried, and returns whether it is being recorded. */
bool image_start(void);

/* Whether the caller is the process being recorded, and not a child of vfork in its memory. */
bool image_is_own(void);

/* Whether it is such a child, be its parent recorded or not. */
bool image_is_vforked(void);
