/* The gate and the epochs, with one made-up thread. */
#include "preload/life/gate.h"

#include "preload/counters/pool_blocks.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/state/epoch.h"
#include "preload/state/host.h"
#include "preload/sys/real.h"
#include "preload/waits/waits.h"
#include "tests/unit/unit.h"

#include <string.h>

enum { SP_IN_HANDLER = 1, SP_OUTSIDE };

struct host host;
static struct thread own;
static struct ledger_thread entry;
static int forgotten;

bool image_start(void) {
    return false;
}
bool image_is_own(void) {
    return true;
}
bool real_is_ours(const char *name UNUSED) {
    return true;
}
void unwinder_forget(struct unwinder *unwinder UNUSED) {
    forgotten++;
}
void pool_blocks_abandon(struct counters *counters UNUSED) {}
void counters_note_jump(struct thread *thread UNUSED) {}

bool walk_meets_frame(const struct caller *caller UNUSED, const struct range *own_stack UNUSED, uintptr_t sp) {
    return sp == SP_IN_HANDLER;
}

uint64_t waits_close(struct thread *thread, enum wait_outcome outcome UNUSED) {
    return thread->entry->wait.kind = WAIT_NONE;
}

void threads_adopt(uint64_t created_ns UNUSED, const void *routine UNUSED) {
    own.entry = &entry;
    local = (struct local){THREAD_NEW, THREAD_NEW, process.image, .thread = &own, .entry = &entry};
}

static void begin(void) {
    process = (struct process){.started = true, .recording = true};
    ledger.header->settings.events = EVENT_HEAP | EVENT_BLOCKING;
    ledger.header->lost[LOST_HEAP] = 0;
    epoch_begin_image();
    epoch_update_gates(true);
    assert_false(gate_is_open(GATE_HEAP));
    assert_ptr_equal(gate_enter(GATE_HEAP), &own);
    gate_leave();
    forgotten = 0;
}

TEST(only_the_events_that_are_on_pass) {
    begin();
    assert_true(gate_is_open(GATE_HEAP));
    assert_null(gate_enter(GATE_LOCKS));
}

TEST(a_pause_closes_all_but_one) {
    begin();
    epoch_set_paused(true);
    assert_null(gate_enter(GATE_HEAP));
    assert_true(gate_is_open(GATE_ALWAYS));
    epoch_set_paused(false);
    assert_true(gate_is_open(GATE_HEAP));
}

TEST(a_handler_that_interrupts_a_wrapper_is_kept_out_and_counted) {
    begin();
    gate_enter(GATE_HEAP);
    assert_null(gate_enter(GATE_HEAP));
    assert_int_equal(ledger.header->lost[LOST_HEAP], 1);
}

TEST(a_thread_forgets_code_once_for_each_epoch) {
    begin();
    epoch_update_gates(true);
    for (int i = 0; i < 3; i++) {
        GATE_SCOPE(GATE_HEAP);
    }
    assert_int_equal(forgotten, 1);
}

TEST(it_stays_closed_when_a_fork_wipes_the_state_in_a_wrapper) {
    begin();
    gate_enter(GATE_HEAP);
    memset(&process, 0, sizeof(process));
    memset(&own, 0, sizeof(own));
    gate_leave();
    assert_false(gate_is_open(GATE_HEAP));
}

TEST(only_a_jump_out_of_the_handler_leaves_the_wrapper) {
    begin();
    gate_enter(GATE_BLOCKING);
    entry.wait.kind = WAIT_READ;
    local.in_allocator = true;
    gate_note_jump(NULL, SP_IN_HANDLER);
    assert_true(local.gate == THREAD_BUSY && local.in_allocator && entry.wait.kind == WAIT_READ);
    gate_note_jump(NULL, SP_OUTSIDE);
    assert_true(gate_is_open(GATE_HEAP) && !local.in_allocator && entry.wait.kind == WAIT_NONE);
}

UNIT_MAIN(UNIT(only_the_events_that_are_on_pass), UNIT(a_pause_closes_all_but_one),
          UNIT(a_handler_that_interrupts_a_wrapper_is_kept_out_and_counted),
          UNIT(a_thread_forgets_code_once_for_each_epoch),
          UNIT(it_stays_closed_when_a_fork_wipes_the_state_in_a_wrapper),
          UNIT(only_a_jump_out_of_the_handler_leaves_the_wrapper))
