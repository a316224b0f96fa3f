#include "preload/leaks/places.h"

#include "preload/leaks/stop.h"
#include "preload/memory/mappings.h"
#include "preload/unwind/modules.h"

#include <pthread.h>

enum { MOST_FRAMES = 64 };

struct frames {
    uint32_t thread; /* index plus one */
    uint32_t innermost, count;
    struct range stack;
    struct {
        uintptr_t sp;
        uint32_t stack;
    } frames[MOST_FRAMES]; /* outermost first */
};

static WIPED struct {
    struct walker walker;
    struct map by_handle;
} places;

static void note_thread(uintptr_t handle, struct range stack, struct registers registers, bool returning) {
    struct frames *frames = map_get(&places.by_handle, handle) ?: arena_allocate(sizeof(*frames));
    struct walker *walker = &places.walker;
    if (!frames || !walk_init(walker, (uint32_t)ledger.header->settings.depth) ||
        !map_put(&places.by_handle, handle, frames))
        return;
    walker->stack = frames->stack = stack;
    walk_forget(walker);
    frames->innermost = walk_from(walker, registers, returning);
    frames->count = MIN(walker->frame_count, MOST_FRAMES);
    for (uint32_t i = 0; i < frames->count; i++) {
        frames->frames[i].sp = walker->frames[i].sp;
        frames->frames[i].stack = walker->frames[i].stack;
    }
    frames->thread = 0;
    for (const struct thread *thread = process.threads; thread; thread = thread->next)
        if (thread->handle == handle && !thread->entry->end_ns)
            frames->thread = thread->tallies.thread + 1U;
}

void places_note_threads(const struct caller *caller) {
    if (caller)
        note_thread(pthread_self(), local.stack,
                    (struct registers){caller->return_address, caller->sp, *caller->fp_slot, 0}, true);
    for (const struct stopped *thread = NULL; (thread = stop_next(thread));)
        note_thread(thread->handle, thread->stack, thread->registers, false);
}

static uint32_t frame_at(const struct frames *frames, uintptr_t address) {
    for (uint32_t i = 0; range_contains(&frames->stack, address) && i < frames->count; i++)
        if (frames->frames[i].sp <= address)
            return frames->frames[i].stack;
    return frames->innermost;
}

void places_describe(struct ledger_retainer *root, uintptr_t address, uintptr_t handle) {
    const struct frames *frames = handle ? map_get(&places.by_handle, handle) : NULL;
    const struct span *span = mappings_from(address);
    if (frames) {
        root->thread = frames->thread;
        root->head.stack = frame_at(frames, address);
    } else if (span && range_contains(&span->range, address)) {
        root->head.stack = span->stack;
    }
    for (const struct module *module = modules_first(); module && !handle; module = module->next)
        if (range_contains(&module->range, address))
            root->global = (struct ledger_frame){address - module->bias, .module = module->id};
}
