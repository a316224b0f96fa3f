#include "preload/calls/allocate.h"

#include "preload/leaks/excuses.h"
#include "preload/leaks/stop.h"
#include "preload/life/image.h"
#include "preload/locks/orders.h"
#include "preload/state/epoch.h"
#include "preload/sys/clock.h"
#include "preload/sys/sanitizers.h"

#include <string.h>

REAL_DEFINE(malloc);
REAL_DEFINE(free);

struct allocation allocation_begin_slowly(void) {
    struct allocation allocation = {.nested = local.in_allocator};
    if (UNLIKELY(!PEEK(process.started)) && !allocation.nested)
        image_start(); /* not from inside the allocator, which may be setting itself up */
    if (UNLIKELY(PEEK(process.scanning)) && !allocation.nested && local.gate != THREAD_BUSY && !slow_path_holds_lock())
        stop_await_scan();
    if (PEEK(process.events) & EVENT_ALLOC_LATENCY)
        allocation.since_ns = clock_now_ns();
    return allocation;
}

/* Counts the free of a block whose record has been taken. */
static void record_release(struct block block) {
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        heap_remove_slowly(thread, block);
    else
        ledger_lose(LOST_HEAP);
}

/* A point that falls in a pause is used up. Else the first allocation after the pause would get it. */
static void pass_point(void) {
    if (process.started && !process.recording) {
        local.until_sample = SIZE_MAX;
    } else if (process.sparse) {
        GATE_SCOPE(GATE_ALWAYS);
        if (thread)
            alloc_sampler_draw(thread);
    }
}

void allocation_note_failure(const struct caller *caller, size_t size) {
    GATE_SCOPE(GATE_HEAP);
    if (thread)
        failures_add(thread, caller, size);
}

void allocation_end_slowly(struct allocation allocation, const struct caller *caller, const void *block, size_t size) {
    uint64_t latency_ns = allocation.since_ns ? clock_now_ns() - allocation.since_ns : 0;
    if (allocation.replaced.site)
        record_release(allocation.replaced);
    /* LeakSanitizer excuses the loader's blocks by the allocator's caller, which is now a wrapper. */
    if (sanitizer_ignore_leak && block && range_contains(&host.loader, caller->return_address))
        sanitizer_ignore_leak(block);
    local.in_allocator = allocation.nested; /* only now, or the leak scan could stop the thread in the clock's code */
    if (!block && size && !allocation.nested)
        allocation_note_failure(caller, size);
    if (!block || allocation.nested || alloc_sampler_skips(size))
        return;
    bool had_drawn = local.image == process.image;
    GATE_SCOPE(GATE_HEAP);
    if (!thread) {
        pass_point();
        return;
    }
    if (!had_drawn && alloc_sampler_skips(size))
        return;
    heap_add_slowly(thread, caller, block, size);
    excuses_note_allocation(block);
    if (orders_are_recorded())
        orders_note_allocation(thread, block, size);
    if (allocation.since_ns)
        histogram_add(&thread->entry->histograms[HISTOGRAM_ALLOC_LATENCY], latency_ns, 1);
}

LEAVES_NO_COPY void *allocate_slowly(const struct caller *caller, struct request request) {
    allocation_keep_frame();
    return slow_path_holds_lock() ? bootstrap_allocate(request.size) : allocate_as(false, caller, request);
}

void *reallocate_from_bootstrap(void *old, size_t size) {
    void *block = slow_path_holds_lock() ? bootstrap_allocate(size) : malloc(size);
    if (block && old)
        memcpy(block, old, MIN(size, bootstrap_size(old)));
    return block;
}

/* The loader frees a module's description as it unloads it, also where libc does that with no dlclose. */
void release_note_slowly(void *address, bool by_loader) {
    if (by_loader)
        epoch_note_unload(address);
    struct block block = PEEK(process.recording) ? blocks_take((uintptr_t)address) : (struct block){0};
    if (block.site)
        record_release(block);
}

void release_slowly(void *address, bool by_loader) {
    if (!address || bootstrap_owns(address))
        return;
    release_note_slowly(address, by_loader);
    REAL(free)(address);
}

void release_taken(void *address, size_t size, uint32_t site) {
    heap_remove(local.thread, (uintptr_t)address, size, site);
    gate_leave();
    REAL_RESOLVED(free)(address);
}
