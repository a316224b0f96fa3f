/* Stands in for preload/python in a process that has no interpreter. */
#include "preload/python/frames.h"

struct interpreter interpreter;

uint32_t frames_merge(struct python_frames **own, const struct caller *caller, const struct recalled *found,
                      struct range native_stack) {
    (void)own, (void)caller, (void)native_stack;
    return found->stack;
}

void frames_forget(struct python_frames *own) {
    (void)own;
}
