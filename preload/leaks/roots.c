#include "preload/leaks/roots.h"

#include "common/sys.h"
#include "preload/leaks/excuses.h"
#include "preload/leaks/stop.h"
#include "preload/memory/mappings.h"
#include "preload/state/host.h"
#include "preload/sys/bootstrap.h"
#include "preload/sys/patches.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* A forked child keeps these. */
static struct {
    size_t descriptor_bytes, static_tls_bytes;
    uintptr_t first_thread;
    struct range included;
} known;

struct roots {
    struct graph *graph;
    struct range *dead_stacks; /* for a wide scan */
    size_t dead_stack_count;
};

/* glibc exports both for debuggers and sanitizers, but the descriptor's size only from 2.34 on. Before, it is between
 * these bounds, and reading some bytes too many on either side does no harm. */
void roots_init(void) {
    enum { LEAST_DESCRIPTOR_BYTES = 2304, MOST_DESCRIPTOR_BYTES = 2560 };
    const uint32_t *descriptor_bytes = dlsym(RTLD_NEXT, "_thread_db_sizeof_pthread");
    void (*get_tls_size)(size_t *, size_t *) = dlsym(RTLD_NEXT, "_dl_get_tls_static_info");
    size_t alignment;
    if (get_tls_size) {
        get_tls_size(&known.static_tls_bytes, &alignment);
        known.descriptor_bytes = descriptor_bytes ? *descriptor_bytes : MOST_DESCRIPTOR_BYTES;
        known.static_tls_bytes += descriptor_bytes ? 0 : MOST_DESCRIPTOR_BYTES - LEAST_DESCRIPTOR_BYTES;
    }
    known.first_thread = (uintptr_t)pthread_self();
    real_clear_error();
}

void roots_include(const void *table, size_t size) {
    known.included = (struct range){(uintptr_t)table, (uintptr_t)table + size};
}

static void reach_thread_locals(struct graph *graph, uintptr_t handle) {
    uintptr_t end = handle + known.descriptor_bytes;
    struct range range = CPU_TLS_FOLLOWS_DESCRIPTOR ? (struct range){handle, end + known.static_tls_bytes}
                                                    : (struct range){end - known.static_tls_bytes, end};
    graph_reach(graph, handle); /* the program may have supplied the stack */
    graph_reach_from(graph, range, false);
}

static void reach_thread(struct roots *roots, uintptr_t handle, struct range stack, struct range signal_stack,
                         uintptr_t sp) {
    struct graph *graph = roots->graph;
    if (roots->dead_stacks && !range_contains(&signal_stack, sp))
        roots->dead_stacks[roots->dead_stack_count++] = signal_stack;
    reach_thread_locals(graph, handle);
    if (!stack.end)
        stack = (struct range){space_area_at(&graph->space, handle).start ?: handle, handle};
    if (stack.end == host.main_stack.end)
        stack.start = MAX(stack.start, MIN(space_area_at(&graph->space, stack.end).start, sp));
    graph_reach(graph, sp);
    if (range_contains(&stack, sp)) {
        if (roots->dead_stacks)
            roots->dead_stacks[roots->dead_stack_count++] = (struct range){stack.start, sp};
        stack.start = sp;
    } else if (!mappings_kind_at(sp, &(struct mapping_kind){0}) && !range_contains(&graph->nodes.span, sp)) {
        /* It runs on a fiber or a signal stack, which may be in memory that nothing else covers. */
        graph_reach_from(graph, (struct range){sp, space_area_at(&graph->space, sp).end}, false);
    }
    graph_reach_from(graph, stack, false);
}

static void read_as(struct graph *graph, uintptr_t handle) {
    if (graph->retention)
        graph->retention->thread = handle;
}

static void reach_threads(struct roots *roots, const struct last_frame *last) {
    struct graph *graph = roots->graph;
    if (last) {
        read_as(graph, pthread_self());
        graph_reach_from_words(graph, last->registers, sizeof(last->registers));
        reach_thread(roots, (uintptr_t)pthread_self(), local.stack, signal_stack_range(), last->sp);
    }
    for (const struct stopped *thread = NULL; (thread = stop_next(thread));) {
        struct cpu_saved saved = thread->saved;
        read_as(graph, thread->handle);
        graph_reach_from_words(graph, saved.general, saved.general_bytes);
        graph_reach_from_words(graph, saved.vector, saved.vector_bytes);
        reach_thread(roots, thread->handle, thread->stack, thread->signal_stack,
                     thread->registers.sp - CPU_RED_ZONE_BYTES);
    }
    read_as(graph, 0);
    /* These outlive the first thread. */
    reach_thread_locals(graph, known.first_thread);
    uintptr_t top = host.main_stack.end;
    graph_reach_from(graph, (struct range){top, space_area_at(&graph->space, top).end}, false);
    graph_reach_from(graph, host.environment, false);
}

/* Returns false if the module gets or frees blocks in a way that no wrapper sees. */
static bool inspect_calls(struct graph *graph, const struct object *object) {
    static const char *const unseen[] = {"mallocx", "rallocx",   "dallocx", "mi_malloc",
                                         "mi_free", "tc_malloc", "tc_free"};
    graph->uses_slack = graph->uses_slack || objects_mentions(object, "malloc_usable_size");
    for (size_t i = 0; process.foreign_allocator && !host.has_patched_allocator && i < COUNT_OF(unseen); i++)
        if (objects_mentions(object, unseen[i]))
            return false;
    return true;
}

/* By address and not by the loader's lists, which a stopped thread may have been changing. */
static bool reach_modules(struct graph *graph) {
    const struct link_map *previous = NULL;
    for (size_t i = 0; i < graph->space.area_count; i++) {
        uintptr_t address = graph->space.areas[i].range.start;
        struct object object;
        if (!graph->space.areas[i].readable || self_contains(address) || !objects_find(address, &object) ||
            object.map == previous)
            continue;
        const struct link_map *map = previous = object.map;
        bool is_libc = range_contains(&host.libc, address);
        size_t count;
        const ElfW(Phdr) *segments = objects_segments(&object, &count);
        for (const ElfW(Phdr) *segment = segments; segment && segment < segments + count; segment++) {
            uintptr_t start = map->l_addr + segment->p_vaddr;
            if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
                graph_reach_from(graph, (struct range){start, start + segment->p_memsz},
                                 is_libc && !host.allocator.start);
        }
        bool is_user = !is_libc && !range_contains(&host.allocator, address);
        if (is_user && count && !inspect_calls(graph, &object))
            return false;
    }
    return true;
}

static const struct module *module_at(uintptr_t address) {
    struct object object;
    return objects_find(address, &object) ? modules_get(&object) : NULL;
}

static bool note_module(const struct area *area, void *unused) {
    (void)unused;
    if (area->writable && area->backing == AREA_FILE && !self_contains(area->range.start))
        module_at(area->range.start);
    return true;
}

void roots_note_modules(void) {
    areas_visit(note_module, NULL);
    module_at(host.loader.start);
    module_at(host.allocator.start);
}

static bool is_of_linked_allocator(const struct ledger_frame *frame) {
    const struct module *module = host.has_linked_allocator ? modules_first() : NULL;
    while (module && module->id != frame->module)
        module = module->next;
    return module && patches_is_source(module->bias + frame->offset);
}

/* The loader keeps its blocks from memory that it got before malloc worked, and from the stacks of ended threads.
 * What an allocator takes for itself is not the program's to free. */
static bool reach_runtime_blocks(struct graph *graph) {
    const struct module *loader = module_at(host.loader.start);
    const struct module *allocator = module_at(host.allocator.start) ?: loader;
    size_t room = ROUND_UP(ledger.header->frame_count + 1, LEDGER_FRAMES_PER_RECORD);
    bool *in_runtime = arena_allocate(room);
    if (!loader || !in_runtime)
        return false;
    size_t frame = 0;
    LEDGER_EACH (&ledger, RECORD_FRAMES, const struct ledger_frames, record)
        for (size_t i = 0; i < LEDGER_FRAMES_PER_RECORD && frame < room; i++)
            in_runtime[frame++] = record->frames[i].module == loader->id || record->frames[i].module == allocator->id ||
                                  is_of_linked_allocator(&record->frames[i]);
    for (const struct node *node = graph->nodes.all; node < graph->nodes.all + graph->nodes.count; node++) {
        const struct ledger_record *site = ledger_at(node->site);
        if (in_runtime[stacks_at(stacks_at(site->stack)->parent)->frame])
            graph_reach(graph, node->address);
    }
    return true;
}

static void take_lower(struct range *lowest, struct range candidate, struct range within) {
    if (candidate.start < candidate.end && candidate.end > within.start && candidate.start < lowest->start)
        *lowest = candidate;
}

/* The lowest stretch that a wide scan leaves out and that ends inside or after the range, or the range's end. */
static struct range first_left_out(const struct roots *roots, struct range range) {
    struct range lowest = {range.end, range.end};
    size_t count;
    const struct range *regions = arena_regions(&count);
    for (size_t i = 0; i < count; i++)
        take_lower(&lowest, regions[i], range);
    for (char *const *chunk = ledger.chunks; chunk < ledger.chunks + LEDGER_MAX_CHUNKS && *chunk; chunk++)
        take_lower(&lowest, (struct range){(uintptr_t)*chunk, (uintptr_t)*chunk + LEDGER_CHUNK_BYTES}, range);
    for (size_t i = 0; i < roots->dead_stack_count; i++)
        take_lower(&lowest, roots->dead_stacks[i], range);
    take_lower(&lowest, (struct range){(uintptr_t)self_start, (uintptr_t)wiped_end}, range);
    take_lower(&lowest, host.libc, range);
    return lowest;
}

static void reach_area(const struct roots *roots, struct range area, void (*reach)(struct graph *, struct range)) {
    for (struct range rest = area; rest.start < rest.end;) {
        struct range left_out = first_left_out(roots, rest);
        reach(roots->graph, (struct range){rest.start, left_out.start});
        rest.start = left_out.end;
    }
}

static void reach_part(struct graph *graph, struct range range) {
    graph_reach_from(graph, range, false);
}

/* No allocator shares its memory, so what is shared is the program's own, however it got that. */
static void reach_areas(const struct roots *roots, bool only_shared) {
    const struct space *space = &roots->graph->space;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++)
        if (area->writable && (area->shared || !only_shared))
            reach_area(roots, area->range, reach_part);
}

/* A file may be shorter than its mapping. */
static uintptr_t end_of_file(struct range range, uintptr_t page_bytes) {
    while (range.start < range.end) {
        uintptr_t middle = range.start + (range.end - range.start) / page_bytes / 2 * page_bytes;
        range = arena_is_readable(middle) ? (struct range){middle + page_bytes, range.end}
                                          : (struct range){range.start, middle};
    }
    return range.end;
}

/* Pages that were not mapped are dropped again once they have been read, so that the process's RSS stays its own. The
 * mapped ones are read once more, since a fault on a neighbour may have brought them in. */
static void reach_and_drop(struct graph *graph, struct range range) {
    struct space *space = &graph->space;
    for (uintptr_t at = ROUND_UP(range.start, space->page_bytes); at < range.end;) {
        bool is_blank = space_is_blank(space, at);
        struct range run = {at, at + space->page_bytes};
        while (run.end < MIN(space->window.end, range.end) && space_is_blank(space, run.end) == is_blank)
            run.end += space->page_bytes;
        graph_reach_from(graph, run, false);
        if (is_blank)
            SYS(madvise, run.start, run.end - run.start, MADV_DONTNEED);
        at = run.end;
    }
}

/* Shared pages that the kernel has reclaimed. They may be many and on disk, so they are the last resort. */
static void reach_stored_pages(const struct roots *roots) {
    struct space *space = &roots->graph->space;
    graph_flood(roots->graph);
    if (!graph_has_unreached(roots->graph))
        return;
    enum shared_reading usual = space->shared_reading;
    space->shared_reading = SHARED_IF_STORED;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        bool is_file = area->backing == AREA_FILE;
        if (!area->shared || area->is_device || !(area->writable || (area->readable && !is_file)))
            continue;
        uintptr_t end = space_is_on_disk(space, area) ? end_of_file(area->range, space->page_bytes) : area->range.end;
        reach_area(roots, (struct range){area->range.start, end}, reach_and_drop);
    }
    space->shared_reading = usual;
}

enum ledger_scan roots_reach(struct graph *graph, const struct last_frame *last, bool wide) {
    if (!known.descriptor_bytes)
        return SCAN_UNKNOWN_LIBC;
    size_t thread_count = 1;
    for (const struct stopped *thread = NULL; (thread = stop_next(thread));)
        thread_count++;
    struct roots roots = {graph, wide ? arena_allocate(2 * thread_count * sizeof(struct range)) : NULL, 0};
    if (wide && !roots.dead_stacks)
        return SCAN_NO_MEMORY;
    /* A stack has many stale copies, so what a global leads to is the global's. */
    if (!reach_modules(graph))
        return SCAN_ALLOCATOR_CALLS;
    graph_flood(graph);
    reach_threads(&roots, last);
    graph_flood(graph);
    for (const struct span *span = mappings_from(0); span; span = mappings_from(span->range.end))
        graph_reach_from(graph, span->range, false);
    if (!reach_runtime_blocks(graph))
        return SCAN_NO_MEMORY;
    graph_reach_from(graph, known.included, false);
    graph_reach_from(graph, (struct range){(uintptr_t)bootstrap_heap, (uintptr_t)bootstrap_heap + BOOTSTRAP_BYTES},
                     false);
    excuses_reach(graph);
    reach_areas(&roots, !wide);
    reach_stored_pages(&roots);
    return SCAN_DONE;
}
