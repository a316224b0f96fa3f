/* Stands in for preload/python in a process that has no interpreter. */
#include "preload/python/frames.h"

struct interpreter interpreter;

struct noted_stack *frames_merge(struct python_frames **own, const struct caller *caller, struct recalled *found,
                                 struct walker *walker) {
    (void)own, (void)caller, (void)found, (void)walker;
    return NULL;
}

void frames_forget(struct python_frames *own) {
    (void)own;
}
