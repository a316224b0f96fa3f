#include "preload/record/thread.h"

#include "preload/unwind/stacks.h"

uint32_t thread_add_context(const struct thread *thread, uint32_t stack) {
    if (LIKELY(!thread->context) || stacks_is_overflow(stack))
        return stack;
    return stacks_leaf(stacks_child(stacks_at(stack)->parent, thread->context), stacks_at(stack)->frame);
}

uint32_t thread_stack(struct thread *thread, const struct caller *caller) {
    return thread_add_context(thread, unwinder_find(&thread->unwinder, caller)->stack);
}
