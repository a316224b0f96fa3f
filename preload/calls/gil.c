#include "preload/calls/gil.h"

#include "preload/python/frames.h"

static const struct lock_family family = {.kind = WAIT_MUTEX};

static struct caller labelled(const struct caller *caller, const char *label) {
    return (struct caller){caller->return_address, caller->sp, caller->fp_slot, label};
}

static bool is_waiting(void) {
    return local.image == process.image && local.thread && local.entry->wait.kind == WAIT_MUTEX &&
           local.entry->wait.address == (uintptr_t)interpreter.gil;
}

/* Returns the time, or 0. */
static uint64_t close_wait(enum wait_outcome outcome) {
    return is_waiting() ? wait_end(&(struct wait){.image = process.image, .outcome = outcome}) : 0;
}

void gil_begin_wait(const struct caller *caller) {
    struct caller taking = labelled(caller, "take_gil");
    struct wait wait;
    if (!is_waiting())
        lock_begin_wait(&wait, &taking, &family, interpreter.gil);
}

/* One that was made to drop the GIL waits until another has taken it. */
void gil_end_wait(const void *condition) {
    if (condition == &interpreter.gil->taken)
        close_wait(WAIT_ABANDONED);
}

/* For the wall event, the analyzer sees a thread's native stack, and finds its Python frames in this one. */
static void note_frames(const struct caller *caller) {
    GATE_SCOPE(GATE_ALWAYS);
    if (!thread)
        return;
    if (caller)
        frames_update(&thread->python);
    bool is_wanted = caller && ledger.header->settings.events & EVENT_WALL;
    STORE(thread->entry->python_stack, is_wanted ? thread_stack(thread, caller) : 0);
}

void gil_note_signal(const struct caller *caller, const void *condition) {
    const struct python_gil *gil = interpreter.gil;
    struct caller own = labelled(caller, condition == &gil->taken ? "take_gil" : "drop_gil");
    interpreter_hold = gil->last_holder;
    if (condition == &gil->taken) {
        note_frames(NULL);
        lock_note_acquired(&own, &family, gil, close_wait(WAIT_DONE));
        return;
    }
    note_frames(&own);
    interpreter_hold = NULL;
    lock_note_released(&own, gil);
}
