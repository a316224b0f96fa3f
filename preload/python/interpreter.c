#include "preload/python/interpreter.h"

#include "common/sys.h"
#include "preload/sys/clock.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/ledger.h"

#include <string.h>

enum { FINAL_RELEASE = 0xf, EAGER_SEARCHES = 64, MONOTONIC_CONDITION = 2, PAGE_BYTES = 4096 };

WIPED struct interpreter interpreter;
THREAD_LOCAL const void *interpreter_hold;

static WIPED struct {
    int (*is_running)(void);
    int callers; /* of the interpreter's functions, without the GIL */
    struct range runtime;
    uint64_t searches;
} found;

/* A forked child keeps these. */
static struct python_type *changed_type;
static void (*destroy_code)(void *);

/* Python's own allocator takes it back, where no wrapper sees that, and soon puts another there. */
static void note_destruction(void *code) {
    ADD(*interpreter_generation_of(code), 1);
    ADD(interpreter.generation, 1);
    destroy_code(code);
}

void interpreter_leave(void) {
    if (changed_type && arena_is_readable((uintptr_t)&changed_type->destroy) &&
        changed_type->destroy == note_destruction)
        STORE(changed_type->destroy, destroy_code);
    changed_type = NULL;
}

static void *address_of(const struct link_map *map, const char *name) {
    const ElfW(Sym) *symbol = dynamic_find(map->l_ld, map->l_addr, name);
    return symbol ? (void *)(map->l_addr + symbol->st_value) : NULL;
}

/* A program that embeds libpython may have its own copy of the library's variables, which both then use. */
static void *variable_of(const struct link_map *map, const char *name) {
    const struct link_map *program = map;
    while (program->l_prev)
        program = program->l_prev;
    return address_of(program, name) ?: address_of(map, name);
}

/* As PY_VERSION_HEX. 3.10 is the last that does not export it. */
static uint32_t read_version(const struct link_map *map) {
    const unsigned long *version = variable_of(map, "Py_Version");
    return version ? (uint32_t)*version : address_of(map, "Py_NewRef") ? 0x030a00f0 : 0;
}

void interpreter_consider(const struct object *object, const struct module *module) {
    const struct link_map *map = object->map;
    struct ledger_python *noted = &ledger.header->python;
    void *own_state = interpreter.version || (noted->module && !noted->is_known)
                          ? NULL
                          : address_of(map, "PyGILState_GetThisThreadState");
    if (!own_state || !(ledger.header->settings.events & EVENT_PYTHON))
        return;
    *noted = (struct ledger_python){module->id, read_version(map), false};
    const struct python_version *version = versions_find((uint8_t)(noted->version >> 16));
    const ElfW(Sym) *runtime = dynamic_find(map->l_ld, map->l_addr, "_PyRuntime");
    struct python_type *type = interpreter.code_type = variable_of(map, "PyCode_Type");
    interpreter.own_state = own_state;
    found.is_running = address_of(map, "Py_IsInitialized");
    interpreter.is_finalizing = address_of(map, "Py_IsFinalizing") ?: address_of(map, "_Py_IsFinalizing");
    /* Only a build without the GIL has that function. */
    if (!version || noted->version >> 24 != 3 || (noted->version >> 4 & 0xf) != FINAL_RELEASE || !runtime || !type ||
        type->bytes != version->code.bytes || !interpreter.is_finalizing || !found.is_running ||
        address_of(map, "_Py_DecRefShared"))
        return;
    found.runtime.start = (uintptr_t)variable_of(map, "_PyRuntime");
    found.runtime.end = found.runtime.start + runtime->st_size;
    if (changed_type != type) {
        destroy_code = type->destroy;
        STORE(type->destroy, note_destruction);
    }
    changed_type = type;
    noted->is_known = true;
    STORE(interpreter.version, version);
}

void interpreter_forget(struct range range) {
    if (!range_contains(&range, (uintptr_t)interpreter.own_state))
        return;
    STORE(interpreter.version, NULL);
    STORE(interpreter.gil, NULL);
    changed_type = NULL;
    found.searches = 0;
    for (size_t i = 0; i < COUNT_OF(interpreter.generations); i++)
        ADD(interpreter.generations[i], 1);
    ADD(interpreter.generation, 1);
}

/* The caller then takes itself out of `callers`, whatever the answer. */
static bool may_call(void) {
    ADD(found.callers, 1);
    return ADD(interpreter.unloaders, 0) <= 0 && LOAD(interpreter.version);
}

/* The wait has a limit, since a signal's handler may have jumped out of a call. */
bool interpreter_begin_unload(void) {
    enum { MOST_WAIT_NS = 200000000 };
    bool is_running = may_call() && found.is_running();
    ADD(found.callers, -1);
    if (is_running)
        return false;
    ADD(interpreter.unloaders, 1);
    for (uint64_t end_ns = clock_now_ns() + MOST_WAIT_NS; LOAD(found.callers) > 0 && clock_now_ns() < end_ns;)
        continue;
    return true;
}

void interpreter_end_unload(void) {
    ADD(interpreter.unloaders, -1);
}

static bool is_default_mutex(const pthread_mutex_t *mutex) {
    return !mutex->__data.__kind && !mutex->__data.__count && !mutex->__data.__list.__prev &&
           !mutex->__data.__list.__next;
}

/* Python has both time out by the monotonic clock, which one of their words says. */
static bool has_conditions(const struct python_gil *gil) {
    uint32_t freed[sizeof(gil->freed) / sizeof(uint32_t)];
    uint32_t taken[COUNT_OF(freed)];
    memcpy(freed, &gil->freed, sizeof(freed));
    memcpy(taken, &gil->taken, sizeof(taken));
    for (size_t i = 0; i < COUNT_OF(freed); i++)
        if (freed[i] % 8 == MONOTONIC_CONDITION && taken[i] % 8 == MONOTONIC_CONDITION)
            return true;
    return false;
}

/* A thread that takes the GIL sets `is_locked` before `last_holder`, but holds `switch_mutex` meanwhile. */
static bool is_held_by(const struct python_gil *gil, const void *state) {
    return LOAD(gil->is_locked) == 1 && !LOAD(gil->switch_mutex.__data.__lock) && LOAD(gil->last_holder) == state;
}

/* Its place changes even between patch releases, so its holder looks for it by its shape. */
void interpreter_find_gil(void) {
    const char *state = may_call() && !interpreter.is_finalizing() ? interpreter.own_state() : NULL;
    uint64_t searches = state ? ADD(found.searches, 1) : 0;
    uintptr_t end = state && (searches <= EAGER_SEARCHES || !(searches % EAGER_SEARCHES)) ? found.runtime.end : 0;
    for (uintptr_t at = found.runtime.start; at + sizeof(struct python_gil) <= end; at += sizeof(void *)) {
        const struct python_gil *gil = (const void *)at;
        if (is_held_by(gil, state) && gil->interval_us < UINT32_MAX && is_default_mutex(&gil->mutex) &&
            is_default_mutex(&gil->switch_mutex) && has_conditions(gil)) {
            interpreter_hold = state;
            STORE(interpreter.gil, gil);
            break;
        }
    }
    ADD(found.callers, -1);
}

bool interpreter_can_read(const void *address, size_t size, bool is_wary) {
    for (uintptr_t at = (uintptr_t)address; is_wary && at < (uintptr_t)address + size; at = (at | (PAGE_BYTES - 1)) + 1)
        if (!arena_is_readable(at))
            return false;
    return address && (uintptr_t)address % sizeof(void *) == 0;
}
