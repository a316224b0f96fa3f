/* The process's CPython, if it has one.
 *
 * A thread reads the interpreter's state only while it holds the GIL, or is dropping it. Nothing can then free what it
 * reads, and the GIL also guards this folder's tables. Without the GIL its frames cannot change, so it keeps the last.
 */
#pragma once

#include "preload/python/versions.h"
#include "preload/sys/compiler.h"
#include "preload/unwind/modules.h"

enum { INTERPRETER_GENERATION_BITS = 10 };

struct interpreter {
    const struct python_version *version; /* NULL unless a known one has been found; stored last */
    const struct python_gil *gil;         /* NULL until a thread that holds it has looked for it */
    struct python_type *code_type;
    const char *(*own_state)(void);
    int (*is_finalizing)(void);
    int unloaders;       /* threads between interpreter_begin_unload and its end */
    uint32_t generation; /* changes when any code object is freed */
    uint32_t generations[1 << INTERPRETER_GENERATION_BITS];
};

extern HIDDEN struct interpreter interpreter;

/* The GIL's `last_holder` when the calling thread was seen to have it; NULL once it has dropped it. */
extern HIDDEN THREAD_LOCAL const void *interpreter_hold;

/* For each module as it is first seen, under the slow-path lock. It calls nothing. */
void interpreter_consider(const struct object *object, const struct module *module);

/* Around dlclose. One that is not running may be unloaded, so no thread calls it meanwhile. False if it is running. */
bool interpreter_begin_unload(void);
void interpreter_end_unload(void);

/* For code that has been unloaded. Needs the slow-path lock. */
void interpreter_forget(struct range range);

/* Takes back the one thing that the library changes in it. */
void interpreter_leave(void);

/* Sets `gil`, if the calling thread holds it. */
void interpreter_find_gil(void);

/* The calling thread's PyThreadState if it may be read now, and else NULL. Once the interpreter is finalizing, the
 * states of other threads have been freed. */
INLINE const char *interpreter_own_state(void) {
    if (UNLIKELY(!PEEK(interpreter.gil)))
        interpreter_find_gil();
    const struct python_gil *gil = interpreter_hold && LOAD(interpreter.unloaders) <= 0 ? LOAD(interpreter.gil) : NULL;
    return LIKELY(gil && LOAD(gil->last_holder) == interpreter_hold && !interpreter.is_finalizing())
               ? interpreter.own_state()
               : NULL;
}

/* Whether that many bytes of an object can be loaded from there. Without `is_wary`, only NULL cannot. */
bool interpreter_can_read(const void *address, size_t size, bool is_wary);

INLINE uint32_t *interpreter_generation_of(const void *code) {
    return &interpreter.generations[(uintptr_t)code / 16 * HASH_MULTIPLIER >> (64 - INTERPRETER_GENERATION_BITS)];
}

/* Changes when a code object at this address is freed. The address may have tags in its low bits. */
INLINE uint32_t interpreter_generation(const void *code) {
    return PEEK(*interpreter_generation_of(code));
}

INLINE bool interpreter_is_found(void) {
    return UNLIKELY(PEEK(interpreter.version));
}

/* Whether this is one of the mutexes and conditions that the GIL is made of. */
INLINE bool interpreter_is_in_gil(uintptr_t address) {
    return UNLIKELY(address - (uintptr_t)PEEK(interpreter.gil) - 1 < sizeof(struct python_gil));
}
