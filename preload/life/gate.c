#include "preload/life/gate.h"

#include "preload/counters/counters.h"
#include "preload/counters/pool_blocks.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/locks/orders.h"
#include "preload/state/epoch.h"
#include "preload/state/host.h"
#include "preload/sys/clock.h"
#include "preload/sys/real.h"
#include "preload/sys/slow_path.h"
#include "preload/waits/waits.h"

static const struct {
    uint32_t event;
    enum ledger_loss loss;
} gates[GATES] = {
    [GATE_HEAP] = {EVENT_HEAP, LOST_HEAP},
    [GATE_MMAP] = {EVENT_MMAP, LOST_MAPPINGS},
    [GATE_LOCKS] = {EVENT_LOCKS, LOST_WAITS},
    [GATE_BLOCKING] = {EVENT_BLOCKING, LOST_WAITS},
    [GATE_COUNTERS] = {EVENT_COUNTERS, LOST_COUNTERS},
};

static bool is_wanted(enum gate gate) {
    uint64_t next_change_ns = PEEK(process.next_change_ns);
    if (next_change_ns && clock_now_ns() >= next_change_ns)
        epoch_update_gates(false);
    return gate == GATE_ALWAYS || (PEEK(process.events) & gates[gate].event);
}

/* The first start allocates. A program's own malloc, which may be the caller, must not be entered again. */
static bool may_start(enum gate gate) {
    return gate == GATE_HEAP || host.arguments || real_is_ours("malloc");
}

struct thread *gate_enter_slowly(enum gate gate) {
    if (gate == GATE_BLOCKING)
        orders_note_sharing();
    if (slow_path_holds_lock() || !(LOAD(process.started) ? process.recording : may_start(gate) && image_start()) ||
        host.under_valgrind || !is_wanted(gate))
        return NULL;
    bool busy = local.gate == THREAD_BUSY && local.image == process.image;
    if (!busy && local.image != process.image) {
        if (!image_is_own())
            return NULL;
        threads_adopt(0, NULL);
    }
    if (busy || !local.thread) {
        if (gate != GATE_ALWAYS &&
            !(busy && gate == GATE_BLOCKING)) /* calls/wait.c finds out whether that one blocks */
            ledger_lose(gates[gate].loss);
        return NULL;
    }
    struct thread *thread = gate_pass();
    uint32_t epoch = LOAD(process.epoch);
    if ((local.epoch & ~(uint32_t)THREAD_DIVERTED) != epoch) {
        unwinder_forget(&thread->unwinder);
        map_clear(&thread->counters.by_address);
    }
    local.epoch = epoch | (local.excuse_depth ? THREAD_DIVERTED : 0);
    return thread;
}

void gate_note_jump(const struct caller *caller, uintptr_t target_sp) {
    local.in_pool = false;
    if (!process.recording || local.image != process.image || !local.thread) {
        local.in_allocator = false;
        return;
    }
    counters_note_jump(local.thread);
    bool in_wrapper = local.in_allocator || local.gate == THREAD_BUSY || local.entry->wait.kind != WAIT_NONE;
    if (!in_wrapper || walk_meets_frame(caller, &local.stack, target_sp))
        return;
    local.in_allocator = false;
    if (local.gate == THREAD_BUSY) {
        pool_blocks_abandon(&local.thread->counters);
        unwinder_forget(&local.thread->unwinder);
        frames_forget(local.thread->python);
        local.gate = THREAD_NEW;
    }
    if (local.thread->entry->wait.kind == WAIT_NONE)
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        waits_close(thread, WAIT_ABANDONED);
}
