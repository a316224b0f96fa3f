#include "preload/state/epoch.h"

#include "preload/python/interpreter.h"
#include "preload/state/host.h"
#include "preload/state/state.h"
#include "preload/sys/clock.h"
#include "preload/sys/ledger.h"
#include "preload/sys/sanitizers.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"
#include "preload/unwind/modules.h"

/* What a forked child inherits. */
static struct {
    bool paused;
    uint32_t last_number; /* of images and epochs, so that a child's never equal its parent's */
} lineage = {.last_number = FIRST_EPOCH};

void epoch_begin_image(void) {
    process.image = ++lineage.last_number;
    process.paused = lineage.paused;
}

static void note_pause(struct ledger_header *header, uint64_t now_ns) {
    uint64_t since_ns = header->paused_since_ns;
    header->paused_since_ns = process.paused ? since_ns ?: now_ns : 0;
    if (since_ns && !process.paused)
        header->paused_ns += now_ns - since_ns;
}

void epoch_update_gates(bool forget) {
    bool inlines_mutexes = host.plain_mutexes && !(ledger.header->settings.events & EVENT_LOCK_ORDER);
    const uint32_t gate_events[GATE_ALWAYS] = {
        EVENT_HEAP, EVENT_MMAP, EVENT_LOCKS, EVENT_BLOCKING, inlines_mutexes ? EVENT_LOCKS : 0, EVENT_COUNTERS};
    SLOW_PATH_SCOPE();
    struct ledger_header *header = ledger.header;
    uint64_t now_ns = clock_now_ns();
    note_pause(header, now_ns);
    bool before = now_ns < header->window_start_ns;
    bool after = now_ns >= header->window_end_ns;
    bool stopped = after || process.paused || header->written || !process.recording;
    uint32_t events = stopped ? 0 : (uint32_t)header->settings.events | EVENT_COUNTERS;
    if (before)
        events &= EVENT_BLOCKING; /* a wait may last into the window; only that part of it is kept */
    uint32_t epoch = forget ? ++lineage.last_number : process.epoch;
    uint64_t next_change_ns = before ? header->window_start_ns : header->window_end_ns;
    STORE(process.next_change_ns, after || next_change_ns == UINT64_MAX ? 0 : next_change_ns);
    STORE(process.events, events);
    STORE(process.epoch, epoch);
    /* Only the slow path reads the clock, samples allocations, times the allocator, keeps the journal, and speaks to
     * LeakSanitizer. */
    if (process.next_change_ns)
        events = 0;
    process.was_paused |= process.paused;
    if (process.sparse || process.has_journal || events & EVENT_ALLOC_LATENCY || LOAD(process.scanning) ||
        sanitizer_ignore_leak)
        events &= ~(uint32_t)EVENT_HEAP;
    if (events & EVENT_LOCK_ORDER) /* to learn which blocks other threads may have */
        events &= ~(uint32_t)(EVENT_HEAP | EVENT_BLOCKING);
    for (unsigned gate = 0; gate < GATE_ALWAYS; gate++)
        STORE(process.gates[gate], events & gate_events[gate] ? epoch : 0);
    STORE(process.gates[GATE_ALWAYS], process.recording ? epoch : 0);
}

void epoch_set_paused(bool paused) {
    SLOW_PATH_SCOPE();
    process.paused = lineage.paused = paused;
    if (process.recording)
        epoch_update_gates(false);
}

void epoch_note_unload(const void *freed) {
    if (!process.recording || (freed && !modules_is_link_map(freed)))
        return;
    SLOW_PATH_SCOPE();
    bool any = false;
    for (struct range range; (range = modules_take_unloaded(freed)).start; any = true) {
        code_forget(range);
        interpreter_forget(range);
    }
    if (any)
        epoch_update_gates(true);
}
