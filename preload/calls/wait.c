#include "preload/calls/wait.h"

#include "preload/heap/peak.h"
#include "preload/locks/orders.h"
#include "preload/sys/slow_path.h"
#include "preload/time/sleeps.h"
#include "preload/waits/causes.h"
#include "preload/waits/channels.h"
#include "preload/waits/prefetch.h"

/* A wait whose frame is no longer outside ours was left by a jump that no wrapper saw. */
static bool is_left_behind(const struct thread *thread, uintptr_t sp) {
    return range_contains(&local.stack, sp) && range_contains(&local.stack, thread->waiting.sp) &&
           sp >= thread->waiting.sp;
}

static OUT_OF_LINE void suspend_outer(struct wait *wait, struct thread *thread, uintptr_t sp) {
    if (!is_left_behind(thread, sp))
        wait->outer = thread->entry->wait;
    waits_close(thread, WAIT_ABANDONED);
    wait->outer_waiting = thread->waiting;
}

INLINE void open_wait(struct wait *wait, struct thread *thread, const struct caller *caller, struct ledger_wait what,
                      struct waiting how) {
    uint32_t kind = what.kind;
    wait->outer.kind = WAIT_NONE;
    wait->outcome = WAIT_ABANDONED;
    wait->image = process.image;
    wait->is_unrecorded = false;
    if (UNLIKELY(thread->entry->wait.kind != WAIT_NONE))
        suspend_outer(wait, thread, caller->sp);
    what.stack = thread_stack(thread, caller);
    prefetch_note_call(thread, caller);
    what.kind = WAIT_NONE;
    how.sp = caller->sp;
    thread->entry->wait = what;
    thread->waiting = how;
    waits_open(thread, kind);
}

void wait_open(struct wait *wait, struct thread *thread, const struct caller *caller, struct ledger_wait what,
               struct waiting how) {
    open_wait(wait, thread, caller, what, how);
}

/* The peak is as exact without the waits as with them. */
static OUT_OF_LINE void rest_unrecorded(void) {
    if (local.image != process.image || !local.thread || !local.thread->batch_bytes)
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        peak_rest(thread);
}

INLINE void begin(struct wait *wait, const struct caller *caller, struct ledger_wait what, int descriptor) {
    GATE_SCOPE(GATE_BLOCKING);
    if (thread)
        open_wait(wait, thread, caller, what, (struct waiting){.descriptor = (int32_t)(descriptor + 1U)});
    else if (local.gate == THREAD_BUSY && PEEK(process.events) & EVENT_BLOCKING && !slow_path_holds_lock())
        *wait =
            (struct wait){.image = process.image, .is_unrecorded = true, .switches = sleeps_read_usage(false).switches};
    else if (ledger_wait_is_rest(what.kind) && !(PEEK(process.events) & EVENT_BLOCKING))
        rest_unrecorded();
    wait->has_caller_frame = caller_frame_push(caller);
}

void wait_begin(struct wait *wait, const struct caller *caller, enum wait_kind kind, struct wait_target target) {
    begin(wait, caller, (struct ledger_wait){.kind = kind, .address = (uintptr_t)target.object}, target.descriptor);
}

void wait_begin_as(struct wait *wait, const struct caller *caller, struct ledger_wait what) {
    begin(wait, caller, what, -1);
}

static OUT_OF_LINE void resume_outer(struct wait *wait, struct thread *thread) {
    uint32_t kind = wait->outer.kind;
    wait->outer.kind = WAIT_NONE;
    thread->entry->wait = wait->outer;
    thread->waiting = wait->outer_waiting;
    waits_open(thread, kind);
}

uint64_t wait_end(struct wait *wait) {
    uint32_t image = wait->image;
    wait->image = 0;
    caller_frame_pop(&wait->has_caller_frame);
    wait->has_caller_frame = false;
    if (!image || image != process.image) /* a signal handler may have forked */
        return 0;
    if (UNLIKELY(wait->is_unrecorded)) {
        if (wait->switches < 0 || wait->switches != sleeps_read_usage(false).switches)
            ledger_lose(LOST_WAITS);
        return 0;
    }
    GATE_SCOPE(GATE_ALWAYS);
    if (!thread)
        return 0;
    prefetch_thread(thread);
    uint64_t end_ns = waits_close(thread, wait->outcome);
    if (UNLIKELY(wait->outer.kind != WAIT_NONE))
        resume_outer(wait, thread);
    return end_ns;
}

void wait_signal(const struct caller *caller, const void *object, bool all) {
    orders_note_sharing();
    bool is_awaited = wakers_are_awaited((uintptr_t)object);
    if (!is_awaited &&
        !(local.image == process.image && local.thread && local.thread->causes.taken == (uintptr_t)object))
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (!thread)
        return;
    uint32_t stack = thread_stack(thread, caller);
    if (object && thread->causes.taken == (uintptr_t)object)
        causes_note_release(thread, stack);
    if (is_awaited)
        waits_signal(thread, (uintptr_t)object, stack, all);
}

void wait_signal_channel(const struct caller *caller, uint32_t channel) {
    if (!(PEEK(process.events) & EVENT_BLOCKING))
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        channels_use(thread, thread_stack(thread, caller), WAIT_NONE, channel);
}
