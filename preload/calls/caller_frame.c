#include "preload/calls/caller_frame.h"

#include "preload/state/state.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"

#include <string.h>

enum { KNOWN_BITS = 6 };

/* The address of a module's dynamic section, plus one if it is instrumented. */
static uintptr_t known[1 << KNOWN_BITS];

static bool is_entry(const struct import *import, void *unused) {
    (void)unused;
    return !strcmp(import->name, "__tsan_func_entry");
}

static bool is_instrumented(const struct link_map *module) {
    uintptr_t key = (uintptr_t)module->l_ld;
    uintptr_t *slot = &known[key * HASH_MULTIPLIER >> (64 - KNOWN_BITS)];
    uintptr_t answer = PEEK(*slot);
    if (answer >> 1 != key >> 1) {
        answer = key + dynamic_visit_imports(module->l_ld, module->l_addr, true, is_entry, NULL);
        STORE(*slot, answer);
    }
    return answer & 1;
}

/* Other code may run on a thread that the sanitizer does not know, where this call would crash. */
bool caller_frame_push_slowly(uintptr_t return_address) {
    struct object caller;
    if (!LOAD(process.started) || self_contains(return_address) || !objects_find(return_address, &caller) ||
        !is_instrumented(caller.map))
        return false;
    sanitizer_enter_function(return_address);
    return true;
}
