/* Shows a wrapper's caller to a ThreadSanitizer that comes after this library, as gcc's does.
 *
 * Its stacks are the calls that instrumented functions report, and then its interceptor's caller, which is now a
 * wrapper. Without this the program's innermost function is missing, and so a suppression that names it fails. */
#pragma once

#include "preload/sys/cpu.h"
#include "preload/sys/sanitizers.h"

#include <stdbool.h>

bool caller_frame_push_slowly(uintptr_t return_address);

/* Returns whether there is a frame to pop. */
INLINE bool caller_frame_push(const struct caller *caller) {
    return UNLIKELY(sanitizer_enter_function) && caller_frame_push_slowly(caller->return_address);
}

INLINE void caller_frame_pop(const bool *is_pushed) {
    if (UNLIKELY(*is_pushed))
        sanitizer_leave_function();
}

/* Shows it until the end of the scope. */
#define CALLER_FRAME_SCOPE(caller)                                                                                     \
    __attribute__((cleanup(caller_frame_pop), unused)) const bool has_caller_frame = caller_frame_push(caller)
