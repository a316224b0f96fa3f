#include "preload/unwind/code.h"

#include "preload/sys/cpu.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/jit_maps.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"

enum { FIRST_CAPACITY = 256, ENTRIES_PER_STEP = 1024 };

/* A forgotten entry stays, so that a plugin that is loaded again and again adds no frames. */
#define FORGOTTEN (UINT64_C(1) << 63)

WIPED struct code_table *code_table;

static const char *is_single_threaded;

static struct code *first_free(struct code_table *table, uintptr_t address) {
    size_t at = (address & ~FORGOTTEN) * HASH_MULTIPLIER >> 40;
    while (table->entries[at & table->mask].address)
        at++;
    return &table->entries[at & table->mask];
}

static struct code_table *create(size_t capacity) {
    struct code_table *table = arena_allocate(sizeof(*table) + capacity * sizeof(struct code));
    if (table)
        table->mask = capacity - 1;
    return table;
}

/* One step. The old table stays in use until the last, and is then left as it is: another thread may be reading it. */
static bool grow(void) {
    struct code_table *old = code_table;
    struct code_table *table = old->larger = old->larger ?: create((old->mask + 1) * 4);
    if (!table)
        return false;
    for (size_t end = MIN(old->copied + ENTRIES_PER_STEP, old->mask + 1); old->copied < end; old->copied++)
        if (old->entries[old->copied].address)
            *first_free(table, old->entries[old->copied].address) = old->entries[old->copied];
    table->count = old->count;
    if (old->copied > old->mask)
        STORE(code_table, table);
    return true;
}

bool code_init(const char *single_threaded) {
    is_single_threaded = single_threaded;
    size_t capacity = FIRST_CAPACITY;
    while (capacity / 4 * 3 < known_rules_capacity())
        capacity *= 2;
    STORE(code_table, create(capacity));
    return code_table;
}

static bool has_room(const struct code_table *table) {
    return PEEK(table->count) <= table->mask / 4 * 3;
}

/* The entry is claimed first, since a signal handler may add another meanwhile, or never return. */
static const struct code *insert(struct code_table *table, struct code code) {
    ADD(table->count, 1);
    struct code *entry;
    uintptr_t none;
    do {
        entry = first_free(table, code.address);
        none = 0;
    } while (!SWAP_IF(entry->address, none, FORGOTTEN));
    entry->rule = code.rule;
    entry->frame = code.frame;
    entry->placement = code.placement;
    STORE(entry->address, code.address);
    return entry;
}

static const struct code *add(struct code code) {
    if (!has_room(code_table) && (code_table->count > MAX_FRAMES || !grow()))
        return NULL;
    const struct code *entry = insert(code_table, code);
    if (entry < &code_table->entries[code_table->copied])
        *first_free(code_table->larger, code.address) = code;
    return entry;
}

/* A module's code is the same as before if the same file is back at the same place. */
static const struct code *revive(struct code_table *table, uintptr_t address, const struct module *module) {
    for (size_t at = address * HASH_MULTIPLIER >> 40;; at++) {
        struct code *code = &table->entries[at & table->mask];
        if (!code->address)
            return NULL;
        if (code->address == (address | FORGOTTEN) && code->placement == module->placement) {
            STORE(code->address, address);
            return code;
        }
    }
}

struct lookup {
    uintptr_t address;
    const struct object *object;
    const struct code *code;
};

static bool is_signal_return(uintptr_t address) {
    uintptr_t last = address + CPU_SIGNAL_RETURN_BYTES;
    return ((last ^ address) < 4096 || arena_is_readable(last)) && cpu_is_signal_return(address + 1);
}

static uint32_t add_frame(uintptr_t address, const struct module *module) {
    struct object object;
    uintptr_t original = module ? 0 : jit_maps_original(address);
    if (original && objects_find(original, &object) && (module = modules_get(&object)))
        address = original;
    return module ? stacks_add_frame(module->id, address - module->bias) : stacks_add_frame(FRAME_JIT, address);
}

static void learn(void *argument) {
    struct lookup *lookup = argument;
    uintptr_t address = lookup->address;
    lookup->code = code_probe(code_table, address);
    if (lookup->code->address)
        return;
    const struct module *module = lookup->object ? modules_get(lookup->object) : NULL;
    lookup->code = module && module->unloads ? revive(code_table, address, module) : NULL;
    if (lookup->code && code_table->larger)
        revive(code_table->larger, address, module);
    if (lookup->code || (lookup->object && !module))
        return;
    struct code code = {.address = address, .rule = known_rules_get(address, lookup->object, module)};
    code.placement = module ? module->placement : 0;
    /* An address that no table covers may be junk, and so not readable. */
    if (code.rule.kind != RULE_TABLE && (code.rule.kind == RULE_END || arena_is_readable(address)) &&
        is_signal_return(address)) {
        code.rule = (struct rule){.kind = RULE_SIGNAL};
        address++; /* nothing called from here, so the byte before is another function's */
    }
    if (code.rule.kind == RULE_GUESS && module && arena_is_readable(address) && cpu_is_linker_stub(address))
        code.rule = (struct rule){.kind = RULE_TABLE, .flags = RULE_IN_LINK};
    /* CPython 3.12's trampolines keep no frame pointer. */
    unsigned frameless_bytes = code.rule.kind == RULE_GUESS && !module ? cpu_frameless_bytes(address + 1) : 0;
    if (frameless_bytes)
        code.rule = (struct rule){.cfa_offset = (int32_t)frameless_bytes + 8, .ra_offset = -8, .kind = RULE_TABLE};
    code.frame = self_contains(address) ? CODE_HIDDEN : add_frame(address, module);
    lookup->code = add(code);
}

/* The lock's two system calls cost several times the rest. Threads need it, or they would give one address two frames.
 */
static const struct code *add_known_alone(uintptr_t address, const struct object *object) {
    struct code_table *table = LOAD(code_table);
    const struct module *module = PEEK(*is_single_threaded) && has_room(table) ? modules_find(object) : NULL;
    bool is_current = module && module->link_map == object->map && !module->unloads;
    const struct rule *rule = is_current ? known_rules_find(address, module) : NULL;
    if (!rule || rule->kind != RULE_TABLE)
        return NULL;
    uint32_t frame = self_contains(address) ? CODE_HIDDEN : stacks_add_frame(module->id, address - module->bias);
    return insert(table, (struct code){address, *rule, frame, module->placement});
}

const struct code *code_learn(uintptr_t address) {
    struct object object;
    struct lookup lookup = {address, objects_find(address, &object) ? &object : NULL, NULL};
    if (lookup.object && known_rules_capacity())
        lookup.code = add_known_alone(address, &object);
    if (!lookup.code && (lookup.object || (!(address & FORGOTTEN) && arena_is_readable(address))))
        slow_path_run(learn, &lookup);
    return lookup.code;
}

uint32_t code_label(const char *label) {
    const struct code *code = code_probe(LOAD(code_table), (uintptr_t)label);
    if (LIKELY(LOAD(code->address) == (uintptr_t)label))
        return code->frame;
    SLOW_PATH_SCOPE();
    code = code_probe(code_table, (uintptr_t)label);
    if (!code->address)
        code = add((struct code){.address = (uintptr_t)label,
                                 .frame = stacks_add_frame(FRAME_LABEL, ledger_add_string(label))});
    return code ? code->frame : MARKER_UNKNOWN;
}

struct known_rules *code_collect_rules(void) {
    const struct module *latest = modules_first();
    const struct module **by_placement = latest ? arena_allocate((latest->placement + 1) * sizeof(void *)) : NULL;
    size_t room = MIN(code_table->count, (size_t)KNOWN_RULES_MOST);
    struct known_rules *table = by_placement ? known_rules_create(room) : NULL;
    if (!table)
        return NULL;
    for (const struct module *module = latest; module; module = module->next)
        by_placement[module->placement] = module;
    for (const struct code *code = code_table->entries; room && code <= &code_table->entries[code_table->mask];
         code++) {
        if (!(code->address & ~FORGOTTEN))
            continue;
        known_rules_add(table, code->address & ~FORGOTTEN, by_placement[code->placement], code->rule);
        room--;
    }
    return table;
}

void code_forget(struct range range) {
    for (struct code_table *table = code_table; table; table = table->larger)
        for (struct code *code = table->entries; code <= &table->entries[table->mask]; code++)
            if (range_contains(&range, code->address))
                STORE(code->address, code->address | FORGOTTEN);
}
