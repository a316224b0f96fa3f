#include "preload/locks/lock_groups.h"

#include "preload/sys/slow_path.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"

enum { MAX_NAMED_GROUPS = LEDGER_MAX_LOCK_GROUPS - WAIT_SPIN };

static WIPED struct {
    struct map by_key;
    uint32_t count;
    uint32_t others[WAIT_SPIN + 1];
} groups;

static uint32_t add(enum wait_kind kind, enum lock_origin origin, uint32_t place) {
    uint32_t ref = LEDGER_ADD(RECORD_LOCK_GROUP, struct ledger_lock_group);
    if (ref) {
        struct ledger_lock_group *group = lock_groups_at(ref);
        group->index = groups.count++;
        group->kind = kind;
        group->origin = origin;
        group->place = place;
    }
    return ref;
}

uint32_t lock_groups_other(enum wait_kind kind) {
    if (!LOAD(groups.others[kind])) {
        SLOW_PATH_SCOPE();
        STORE(groups.others[kind], groups.others[kind] ?: add(kind, ORIGIN_OTHER, 0));
    }
    return groups.others[kind];
}

static uint32_t known(const struct map *map, uint64_t key) {
    return (uint32_t)(uintptr_t)map_get(map, key);
}

static uint32_t note(struct map *map, uint64_t key, uint32_t ref) {
    map_put(map, key, (void *)(uintptr_t)ref);
    return ref;
}

uint32_t lock_groups_of_stack(struct thread *thread, enum wait_kind kind, enum lock_origin origin, uint32_t stack) {
    uint64_t key = (uint64_t)origin << 48 | (uint64_t)kind << 40 | (uint64_t)RECORD_LOCK_GROUP << 32 | stack;
    uint32_t ref = known(&thread->tallies.rows, key);
    if (ref || (!ledger_wait_is_lock(kind) && PEEK(groups.count) >= MAX_NAMED_GROUPS / 2))
        return ref;
    SLOW_PATH_SCOPE();
    ref = known(&groups.by_key, key);
    if (!ref && groups.count < MAX_NAMED_GROUPS)
        ref = note(&groups.by_key, key, add(kind, origin, stack));
    return note(&thread->tallies.rows, key, ref || !ledger_wait_is_lock(kind) ? ref : lock_groups_other(kind));
}

struct naming {
    uintptr_t address;
    enum wait_kind kind;
    bool contended;
    uint32_t ref;
};

static void name_global(void *argument) {
    struct naming *naming = argument;
    struct object object;
    const struct module *module = objects_find(naming->address, &object) ? modules_get(&object) : NULL;
    if (!module)
        return;
    uint64_t offset = naming->address - module->bias;
    uint64_t key = UINT64_C(1) << 63 | (uint64_t)naming->kind << 60 | (uint64_t)module->id << 40 | offset;
    naming->ref = known(&groups.by_key, key);
    if (!naming->ref && groups.count < (naming->contended ? MAX_NAMED_GROUPS : MAX_NAMED_GROUPS / 2))
        naming->ref = note(&groups.by_key, key, add(naming->kind, ORIGIN_GLOBAL, stacks_add_frame(module->id, offset)));
}

uint32_t lock_groups_of_global(uintptr_t address, enum wait_kind kind, bool contended) {
    struct naming naming = {address, kind, contended, 0};
    slow_path_run(name_global, &naming);
    return naming.ref || !contended ? naming.ref : lock_groups_other(kind);
}

uint32_t lock_groups_of_global_object(struct thread *thread, uintptr_t address, enum wait_kind kind) {
    /* The epoch changes when a module is unloaded. */
    uint64_t key = UINT64_C(1) << 61 | (uint64_t)(local.epoch % 8192) << 48 | address;
    uint32_t ref = known(&thread->tallies.rows, key);
    if (!ref && PEEK(groups.count) < MAX_NAMED_GROUPS / 2)
        ref = note(&thread->tallies.rows, key, lock_groups_of_global(address, kind, false));
    return ref;
}
