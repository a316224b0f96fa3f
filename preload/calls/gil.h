/* Records Python's GIL as one lock, from the calls on the conditions that it is made of. */
#pragma once

#include "preload/calls/lock.h"
#include "preload/python/interpreter.h"

/* Before a signal of one of them. The thread is then taking the GIL, or dropping it. */
void gil_note_signal(const struct caller *caller, const void *condition);

/* Around a wait on one. A wait for the GIL lasts through its timeouts, until the thread has it. */
void gil_begin_wait(const struct caller *caller);
void gil_end_wait(const void *condition);
