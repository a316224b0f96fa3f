#include "preload/hooks/allocate.h"

#include "preload/leaks/stop.h"
#include "preload/life/image.h"
#include "preload/sys/clock.h"
#include "preload/sys/cold.h"

REAL_DEFINE(malloc);
REAL_DEFINE(free);

struct allocation allocation_begin(void) {
    struct allocation allocation = {local.in_allocator, 0};
    if (UNLIKELY(!PEEK(process.started)) && !allocation.nested)
        image_start(); /* not from inside the allocator, which may be setting itself up */
    if (UNLIKELY(PEEK(process.scanning)) && !allocation.nested && local.gate != THREAD_BUSY && !cold_is_held())
        stop_await_scan();
    local.in_allocator = true;
    if (PEEK(process.events) & EVENT_ALLOC_LATENCY)
        allocation.since_ns = clock_now_ns();
    return allocation;
}

void allocation_end(struct allocation allocation, const struct caller *caller, const void *block, size_t size) {
    uint64_t latency_ns = allocation.since_ns ? clock_now_ns() - allocation.since_ns : 0;
    local.in_allocator = allocation.nested;
    if (!block || allocation.nested || sampler_skips(size))
        return;
    bool had_drawn = local.image == process.image;
    GATE_SCOPE(GATE_HEAP);
    if (!thread) {
        if (process.started && !process.recording)
            local.until_sample = SIZE_MAX;
        return;
    }
    if (!had_drawn && sampler_skips(size))
        return;
    heap_add_slowly(thread, caller, block, size);
    if (allocation.since_ns)
        histogram_add(&thread->entry->histograms[HISTOGRAM_ALLOC_LATENCY], latency_ns, 1);
}

LEAVES_NO_COPY void *allocate_slowly(const struct caller *caller, struct request request) {
    if (cold_is_held())
        return bootstrap_allocate(request.size);
    struct allocation allocation = allocation_begin();
    void *block = ((allocator_function *)real_function(request.real))(request.first, request.second);
    allocation_end(allocation, caller, block, request.size);
    return block;
}

void release_record(struct block block) {
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        heap_remove_slowly(thread, block);
    else
        ledger_lose(LOST_HEAP);
}

/* The loader frees a module's description as it unloads it, also where libc does that with no dlclose. */
void release_slowly(void *address, bool by_loader) {
    if (!address || bootstrap_owns(address))
        return;
    if (by_loader)
        image_note_unload(address);
    struct block block = PEEK(process.recording) ? blocks_take((uintptr_t)address) : (struct block){0};
    if (block.site)
        release_record(block);
    REAL(free)(address);
}
