#include "preload/state/thread.h"

uint32_t thread_stack(struct thread *thread, const struct caller *caller) {
    return thread_complete_stack(thread, caller, unwinder_find(&thread->unwinder, caller));
}
