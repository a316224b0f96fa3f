#include "preload/unwind/code.h"

#include "preload/sys/cpu.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/jit_maps.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"

enum { FIRST_CAPACITY = 256 };

/* A forgotten entry stays, so that a plugin that is loaded again and again adds no frames. */
#define FORGOTTEN (UINT64_C(1) << 63)

WIPED struct code_table *code_table;

static struct code *first_free(struct code_table *table, uintptr_t address) {
    size_t at = (address & ~FORGOTTEN) * HASH_MULTIPLIER >> 40;
    while (table->entries[at & table->mask].address)
        at++;
    return &table->entries[at & table->mask];
}

/* The old table is left as it is, since another thread may be reading it. */
static bool grow(void) {
    const struct code_table *old = code_table;
    size_t capacity = old ? (old->mask + 1) * 4 : FIRST_CAPACITY;
    struct code_table *table = arena_allocate(sizeof(*table) + capacity * sizeof(struct code));
    if (!table)
        return false;
    table->mask = capacity - 1;
    table->count = old ? old->count : 0;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->entries[i].address)
            *first_free(table, old->entries[i].address) = old->entries[i];
    STORE(code_table, table);
    return true;
}

bool code_init(void) {
    return grow();
}

static const struct code *add(struct code code) {
    if (code_table->count > code_table->mask / 4 * 3 && (code_table->count > MAX_FRAMES || !grow()))
        return NULL;
    struct code *entry = first_free(code_table, code.address);
    entry->rule = code.rule;
    entry->frame = code.frame;
    entry->placement = code.placement;
    STORE(entry->address, code.address);
    code_table->count++;
    return entry;
}

/* A module's code is the same as before if the same file is back at the same place. */
static const struct code *revive(uintptr_t address, const struct module *module) {
    for (size_t at = address * HASH_MULTIPLIER >> 40;; at++) {
        struct code *code = &code_table->entries[at & code_table->mask];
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
    lookup->code = module && module->unloads ? revive(address, module) : NULL;
    if (lookup->code || (lookup->object && !module))
        return;
    struct code code = {.address = address, .rule = rules_learn(address, lookup->object)};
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

const struct code *code_learn(uintptr_t address) {
    struct object object;
    struct lookup lookup = {address, objects_find(address, &object) ? &object : NULL, NULL};
    if (lookup.object || (!(address & FORGOTTEN) && arena_is_readable(address)))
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

void code_forget(struct range range) {
    for (size_t i = 0; i <= code_table->mask; i++) {
        struct code *code = &code_table->entries[i];
        if (range_contains(&range, code->address))
            STORE(code->address, code->address | FORGOTTEN);
    }
}
