/* Counters by thread and name. The caller holds the thread's gate.
 *
 * A scope keeps its state in the program's frame, so a thread has no stack of scopes that a jump or a fiber could
 * upset. The fast path is one look-up by the name's address, two ticker reads and two lines of the thread's own. */
#pragma once

#include "preload/time/slices.h"

struct __attribute__((may_alias)) scope {
    uint64_t owner; /* 0 when it is not being recorded */
    struct ledger_counter *counter;
    struct ledger_scope_start start;
};

/* With `function`, `name` is that C++ function's signature. NULL, with the loss counted, when there is no room. */
struct ledger_counter *counters_find_slowly(struct thread *thread, const char *name, const char *function);

INLINE struct ledger_counter *counters_find(struct thread *thread, const char *name, const char *function) {
    struct ledger_counter *counter = map_get(&thread->counters.by_address, (uintptr_t)name);
    return LIKELY(counter) ? counter : counters_find_slowly(thread, name, function);
}

INLINE const char *counters_name(const struct ledger_counter *counter) {
    return ((const struct ledger_text *)ledger_at(counter->name))->bytes;
}

INLINE void counters_begin(struct thread *thread, struct ledger_counter *counter, struct scope *scope) {
    struct counters *counters = &thread->counters;
    scope->owner = counters->owner;
    scope->counter = counter;
    counter->begun++;
    uint64_t now_ns = ticker_now_ns(&counters->ticker);
    struct ledger_scope_start start = {now_ns, now_ns - counter->time_ns, *counters->alloc_bytes - counter->alloc_bytes,
                                       *counters->blocked_ns - counter->blocked_ns};
    scope->start = start;
    /* An open scope that lies no further out on the stack than this one has been left without its end. */
    if (LIKELY((uintptr_t)scope >= counter->open_at)) {
        counter->open = start;
        STORE(counter->open_at, (uintptr_t)scope);
    }
}

/* For a scope that began in another thread, or before a fork. */
void counters_disown(const struct scope *scope);

INLINE void counters_end(struct thread *thread, struct scope *scope) {
    struct counters *counters = &thread->counters;
    if (UNLIKELY(scope->owner != counters->owner)) {
        counters_disown(scope);
        return;
    }
    uint64_t now_ns = ticker_now_ns(&counters->ticker);
    struct ledger_counter *counter = scope->counter;
    ledger_counter_add_scope(counter, &scope->start, now_ns, *counters->alloc_bytes, *counters->blocked_ns);
    counter->ended++;
    if (LIKELY((uintptr_t)scope >= counter->open_at))
        STORE(counter->open_at, 0);
    if (UNLIKELY(now_ns - scope->start.since_ns >= slices_limits.long_ns))
        slices_add_scope(thread, counter->name, scope->start.since_ns, now_ns);
}

/* The thread is about to jump, which may leave any of its scopes. It need not hold its gate. */
void counters_note_jump(struct thread *thread);

/* Its open scopes end with the thread. */
void counters_end_thread(struct thread *thread);

/* Starts afresh for another thread. */
void counters_reset(struct counters *counters);
