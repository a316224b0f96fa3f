/* Serves `analyzer attach` and `--scan`, which call in on one of the host's threads; see include/ledger/attach.h. */
#include "common/sys.h"
#include "preload/hooks/entries.h"
#include "preload/hooks/thread.h"
#include "preload/leaks/scan.h"
#include "preload/leaks/stop.h"
#include "preload/life/bindings.h"
#include "preload/life/finish.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/locks/locks.h"
#include "preload/python/interpreter.h"
#include "preload/sys/private_fds.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"

#include <stdlib.h>
#include <string.h>

static enum attach_state state;

/* A forked child is not recorded, and gets its calls back. */
static void leave_child(void) {
    if (state == ATTACH_IDLE)
        return;
    bindings_restore(true);
    patches_undo();
    image_release();
    state = ATTACH_IDLE;
}

static long start(const struct attach_start *request) {
    static bool is_registered;
    if (!is_registered) {
        on_exit(finish_in_exit, NULL);
        pthread_atfork(NULL, NULL, leave_child);
    }
    is_registered = true;
    state = image_attach(request) ? ATTACH_RECORDING : ATTACH_STOPPED;
    return state == ATTACH_RECORDING ? ATTACH_DONE : ATTACH_FAILED;
}

/* Another thread's copy of one of the library's thread-local variables. */
static void *variable_of(const struct attach_thread *thread, void *own) {
    return (char *)own - (uintptr_t)pthread_self() + thread->pointer;
}

static bool is_in_prologue(const struct attach_thread *thread) {
    return thread->is_in_way || patches_overwrite(thread->pc) || patches_overwrite(thread->interrupted_pc);
}

/* A thread that sleeps under a wrapper holds nothing of the image's, unless it is in the midst of recording. */
static bool is_recording(const struct attach_thread *thread) {
    const struct local *other = variable_of(thread, &local);
    return thread->is_in_way || other->gate == THREAD_BUSY || other->in_allocator ||
           *(const unsigned *)variable_of(thread, &slow_path_depth);
}

static bool must_any_move(struct attach_thread *threads, size_t count, bool (*test)(const struct attach_thread *)) {
    bool any = false;
    for (struct attach_thread *thread = threads; thread < threads + count; thread++)
        any |= thread->must_move = test(thread);
    return any;
}

static long patch(struct attach_thread *threads, size_t count) {
    if (must_any_move(threads, count, is_in_prologue))
        return ATTACH_BUSY;
    for (const struct attach_thread *thread = threads; thread < threads + count; thread++) {
        struct local *other = variable_of(thread, &local);
        other->until_sample = 0;
        if (thread->stack_start)
            other->stack = (struct range){thread->stack_start, thread->pointer};
    }
    patches_apply();
    return ATTACH_DONE;
}

static uint32_t add_stack(const struct attach_wait *wait) {
    uint32_t stack = wait->is_cut ? MARKER_CUT : MARKER_UNKNOWN;
    for (size_t i = wait->depth; i-- > 0;) {
        const struct code *code = code_at(wait->frames[i]);
        if (code && code->frame != CODE_HIDDEN)
            stack = stacks_child(stack, code->frame);
    }
    return stacks_leaf(stack, stacks_add_frame(FRAME_LABEL, ledger_add_string(wait->call)));
}

static void inherit(void *argument) {
    const struct attach_wait *wait = argument;
    struct thread *thread = process.recording ? threads_inherit(wait->tid) : NULL;
    bool is_lock = ledger_wait_is_lock(wait->kind);
    if (!thread || wait->kind == WAIT_NONE || !(process.events & (is_lock ? EVENT_LOCKS : EVENT_BLOCKING)))
        return;
    struct ledger_wait what = {.stack = add_stack(wait),
                               .owner_tid = wait->owner_tid,
                               .address = wait->address,
                               .since_ns = ledger.header->start_ns,
                               .timed = wait->timed};
    if (is_lock)
        what.lock_group = locks_group_of_object(thread, wait->address, wait->kind, what.stack);
    thread->entry->wait = what;
    STORE(thread->entry->wait.kind, wait->kind);
}

static long scan(struct attach_thread *threads, size_t count) {
    if (must_any_move(threads, count, is_recording))
        return ATTACH_BUSY;
    _Static_assert(sizeof(struct stopped) <= sizeof(threads->room), "the library's record of a thread");
    struct stopped *first = NULL;
    for (struct attach_thread *thread = threads; thread < threads + count; thread++) {
        struct stopped stopped = {.registers = {thread->pc, thread->sp, thread->fp, 0},
                                  .saved = {.general = thread->registers, .general_bytes = sizeof(thread->registers)},
                                  .handle = thread->pointer,
                                  .stack = ((const struct local *)variable_of(thread, &local))->stack,
                                  .next = first};
        first = memcpy(thread->room, &stopped, sizeof(stopped));
    }
    return scan_running(first, threads[count - 1].stopped_ns) ? ATTACH_DONE : ATTACH_BUSY;
}

static long release(struct attach_thread *threads, size_t count) {
    patches_undo();
    if (must_any_move(threads, count, is_recording) || thread_is_being_launched())
        return ATTACH_BUSY;
    for (const struct attach_thread *thread = threads; thread < threads + count; thread++) {
        struct local *other = variable_of(thread, &local);
        *(const void **)variable_of(thread, &interpreter_hold) = NULL;
        *other =
            (struct local){.gate = THREAD_NEW, .epoch = THREAD_NEW, .stack = other->stack, .in_pool = other->in_pool};
    }
    image_release();
    state = ATTACH_IDLE;
    return ATTACH_DONE;
}

static long serve(enum attach_step step, void *items, size_t count) {
    switch (step) {
    case ATTACH_STATE:
        return self_is_late ? state : ATTACH_PRELOADED;
    case ATTACH_PLAN:
        patches_prepare(items, ((const struct plan *)items)->bias, entries_set_up);
        break;
    case ATTACH_START:
        return start(items);
    case ATTACH_PATCH:
        return patch(items, count);
    case ATTACH_BIND:
        bindings_redirect(items);
        break;
    case ATTACH_INHERIT:
        for (size_t i = 0; i < count; i++)
            slow_path_run(inherit, (struct attach_wait *)items + i);
        break;
    case ATTACH_SCAN:
        return scan(items, count);
    case ATTACH_REAP:
        if (process.recording)
            scan_reap();
        break;
    case ATTACH_STOP:
        if (process.recording)
            finish_detach();
        bindings_restore(false);
        state = ATTACH_STOPPED;
        break;
    case ATTACH_RELEASE:
        return release(items, count);
    }
    return ATTACH_DONE;
}

/* The library's ELF entry point. */
HIDDEN long attach_serve(uint32_t layout, enum attach_step step, void *items, size_t count, bool is_alone);
long attach_serve(uint32_t layout, enum attach_step step, void *items, size_t count, bool is_alone) {
    if (layout != ledger_layout)
        return ATTACH_OTHER_BUILD;
    private_fds_note_alone(is_alone);
    long result = serve(step, items, count);
    private_fds_note_alone(false);
    return result;
}
