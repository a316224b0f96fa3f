/* Puts a thread's Python frames into its native stacks, each inside the call of the evaluator that runs it.
 * `*own` belongs to the calling thread, and is NULL at first. */
#pragma once

#include "preload/python/interpreter.h"
#include "preload/unwind/unwinder.h"

struct python_frames;

/* Reads the frames, if the thread may. It must do so as it drops the GIL. */
void frames_update(struct python_frames **own);

/* For a wrapped call whose native stack is known. */
uint32_t frames_merge(struct python_frames **own, const struct caller *caller, const struct recalled *found,
                      struct range native_stack);

/* The same in a signal handler, which may have interrupted the interpreter anywhere. */
uint32_t frames_merge_sample(struct python_frames **own, struct registers registers, uint32_t stack,
                             struct range native_stack);

/* For the next thread that gets this state, and after a jump out of any of these functions. */
void frames_forget(struct python_frames *own);
