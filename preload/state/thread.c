#include "preload/state/thread.h"

uint32_t thread_stack(struct thread *thread, const struct caller *caller) {
    struct recalled *found = unwinder_find(&thread->unwinder, caller);
    const struct noted_stack *whole = thread_python_stack(thread, caller, found);
    return whole ? whole->stack : found->stack;
}
