#include "preload/calls/mapping.h"

#include "preload/heap/failures.h"
#include "preload/heap/peak.h"
#include "preload/life/gate.h"
#include "preload/memory/mappings.h"
#include "preload/memory/timeline.h"
#include "preload/state/host.h"
#include "preload/sys/patches.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/jit_maps.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#ifndef MAP_32BIT
#define MAP_32BIT 0
#endif

enum { TENTATIVE_FLAGS = MAP_NORESERVE | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT | MAP_HUGETLB };

REAL_DECLARE(syscall);

static bool is_the_allocators(const struct caller *caller) {
    return local.in_allocator || range_contains(&host.allocator, caller->return_address) ||
           (host.has_linked_allocator && patches_is_source(caller->return_address));
}

/* An allocator's requests are tentative: it may have other ways, and if it has none, its own call fails. */
static void note_request(const struct caller *caller, size_t bytes, bool is_refused, bool is_tentative) {
    if (!PEEK(process.recording) ||
        !(is_refused || (local.image == process.image && local.thread && local.thread->refusal.row)))
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (!thread)
        return;
    failures_note_attempt(thread, caller);
    if (is_refused && PEEK(process.events) & EVENT_MMAP)
        failures_add_mapping(thread, caller, bytes, is_tentative || is_the_allocators(caller));
}

/* A request is tentative if it only reserves addresses, or insists on a place or a kind of page. mprotect also gives
 * ENOMEM for a range that is not mapped. */
static long forward(const struct mapping_call *call, ANY_PARAMETERS) {
    long result = call->real ? ((any_function *)real_function(call->real))(ANY_ARGUMENTS)
                             : REAL(syscall)(call->number, ANY_ARGUMENTS);
    bool is_refused = (call->number == SYS_mprotect ? (int)result : result) == -1 && errno == ENOMEM;
    if (call->number == SYS_mmap)
        note_request(call->caller, (size_t)b, is_refused, (int)c == PROT_NONE || d & TENTATIVE_FLAGS);
    else if (call->number == SYS_mremap)
        note_request(call->caller, (size_t)c, is_refused, !(d & MREMAP_MAYMOVE));
    else if (call->number == SYS_mprotect && c & PROT_WRITE)
        note_request(call->caller, (size_t)b, is_refused && mappings_kind_at((uintptr_t)a, &(struct mapping_kind){0}),
                     true);
    return result;
}

/* What an allocator maps is counted as the blocks that it hands out. */
static bool is_the_programs(const struct caller *caller) {
    if (slow_path_holds_lock() || local.in_allocator)
        return false;
    if (!LOAD(process.started)) {
        GATE_SCOPE(GATE_ALWAYS);
    }
    return process.recording && ledger.header->settings.events & (EVENT_MMAP | EVENT_LEAKS) &&
           !is_the_allocators(caller);
}

static struct range pages(long address, long length) {
    return (struct range){(uintptr_t)address, (uintptr_t)address + ROUND_UP((size_t)length, getauxval(AT_PAGESZ))};
}

static bool allows_access(long protection) {
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void note_mapping(const struct caller *caller, struct range range, struct mapping_kind kind) {
    GATE_SCOPE(GATE_MMAP);
    if (process.recording) /* an attach may have ended during the call */
        mappings_add((struct mapper){thread, caller}, range, kind);
}

static long map(const struct mapping_call *call, ANY_PARAMETERS) {
    long address = forward(call, ANY_ARGUMENTS);
    mappings_note_place((uintptr_t)address);
    if (address != -1 && !(d & MAP_ANONYMOUS) && process.recording)
        ADD(ledger.header->usage.file_map_bytes, (uint64_t)b);
    if (address != -1)
        note_mapping(call->caller, pages(address, b),
                     (struct mapping_kind){d & MAP_ANONYMOUS, d & MAP_SHARED, allows_access(c)});
    return address;
}

static long unmap(const struct mapping_call *call, ANY_PARAMETERS) {
    uint64_t serial = mappings_serial();
    long result = forward(call, ANY_ARGUMENTS);
    if ((int)result == 0 && process.recording)
        mappings_remove(pages(a, b), serial);
    return result;
}

/* Like realloc, it moves the whole mapping to its own stack. */
static long remap(const struct mapping_call *call, ANY_PARAMETERS) {
    struct mapping_kind kind = {0};
    mappings_kind_at((uintptr_t)a, &kind);
    uint64_t serial = mappings_serial();
    long address = forward(call, ANY_ARGUMENTS);
    if (address == -1 || !process.recording)
        return address;
    if (!(d & MREMAP_DONTUNMAP))
        mappings_remove(pages(a, b), serial);
    note_mapping(call->caller, pages(address, c), kind);
    return address;
}

static long protect(const struct mapping_call *call, ANY_PARAMETERS) {
    long result = forward(call, ANY_ARGUMENTS);
    if ((int)result == 0 && process.recording) {
        GATE_SCOPE(GATE_MMAP);
        mappings_protect((struct mapper){thread, call->caller}, pages(a, b), allows_access(c));
    }
    return result;
}

static long follow(const struct mapping_call *call, ANY_PARAMETERS) {
    switch (call->number) {
    case SYS_mmap:
        return map(call, ANY_ARGUMENTS);
    case SYS_munmap:
        return unmap(call, ANY_ARGUMENTS);
    case SYS_mremap:
        return remap(call, ANY_ARGUMENTS);
    default:
        return protect(call, ANY_ARGUMENTS);
    }
}

static long note_jit(const struct mapping_call *call, long result, ANY_PARAMETERS) {
    (void)a;
    if (call->number == SYS_mmap && result != -1 && !(d & MAP_ANONYMOUS) && jit_maps_may_matter((size_t)b, (int)c)) {
        GATE_SCOPE(GATE_ALWAYS);
        if (thread)
            jit_maps_note(&(struct jit_mapping){pages(result, b), (uint64_t)f, (int)e, call->caller->return_address});
    }
    return result;
}

/* The joint peak may take its stacks from the heap's peak, so that is brought up to date first. */
static void note_fall(void) {
    int64_t heap_bytes = PEEK(ledger.header->peak.live_bytes);
    if (heap_bytes > PEEK(ledger.header->peak.raise_bytes)) {
        GATE_SCOPE(GATE_ALWAYS);
        if (thread)
            peak_note(thread);
    }
    timeline_note_fall(heap_bytes);
}

long mapping_serve(const struct mapping_call *call, ANY_PARAMETERS) {
    if (!is_the_programs(call->caller))
        return note_jit(call, forward(call, ANY_ARGUMENTS), ANY_ARGUMENTS);
    note_fall();
    long result = follow(call, ANY_ARGUMENTS);
    if (process.recording)
        timeline_note_change();
    return note_jit(call, result, ANY_ARGUMENTS);
}

void mapping_note_attached(const struct caller *caller, uintptr_t address, size_t size) {
    if (is_the_programs(caller))
        note_mapping(caller, pages((long)address, (long)size),
                     (struct mapping_kind){.shared = true, .accessible = true});
}

void mapping_note_break(const struct caller *caller, uintptr_t old, uintptr_t new, bool is_refused) {
    if (new > old)
        note_request(caller, new - old, is_refused, false);
    if (is_refused || new == old || !is_the_programs(caller))
        return;
    note_fall();
    if (new > old)
        note_mapping(caller, (struct range){old, new}, (struct mapping_kind){.anonymous = true, .accessible = true});
    else
        mappings_remove((struct range){new, old}, mappings_serial());
    timeline_note_change();
}
