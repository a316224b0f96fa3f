/* Puts a thread's Python frames into its native stacks, each inside the call of the evaluator that runs it.
 * `*own` belongs to the calling thread, and is NULL at first. */
#pragma once

#include "preload/python/paths.h"
#include "preload/unwind/unwinder.h"

struct python_frames;

/* Reads the frames, if the thread may. It must do so as it drops the GIL. */
void frames_update(struct python_frames **own);

/* For a wrapped call whose native stack has just been found. It may walk again with that unwinder's walker. The result
 * is good until the next call; NULL if the native stack is all there is. */
struct noted_stack *frames_merge(struct python_frames **own, const struct caller *caller, struct recalled *found,
                                 struct walker *walker);

/* For the stack of the walker's last walk, in a signal handler, which may have interrupted the interpreter anywhere. */
uint32_t frames_merge_sample(struct python_frames **own, const struct walker *walker, uint32_t stack);

/* For the next thread that gets this state, and after a jump out of any of these functions. */
void frames_forget(struct python_frames *own);
