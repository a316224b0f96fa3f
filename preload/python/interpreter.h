/* The process's CPython, if it has one.
 *
 * A thread reads the interpreter's state only while it holds the GIL, or is dropping it. Nothing can then free what it
 * reads, and the GIL also guards this folder's tables. Without the GIL its frames cannot change, so it keeps the last.
 */
#pragma once

#include "preload/python/versions.h"
#include "preload/sys/compiler.h"
#include "preload/unwind/modules.h"

struct interpreter {
    const struct python_version *version; /* NULL unless a known one has been found; stored last */
    const struct python_gil *gil;         /* NULL until a thread that holds it has looked for it */
    struct python_type *code_type;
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

/* The calling thread's PyThreadState if it may be read now, and else NULL. */
const char *interpreter_own_state(void);

/* Changes when a code object at this address is freed; with NULL, when any is. */
uint32_t interpreter_generation(const void *code);

INLINE bool interpreter_is_found(void) {
    return UNLIKELY(PEEK(interpreter.version));
}

/* Whether this is one of the mutexes and conditions that the GIL is made of. */
INLINE bool interpreter_is_in_gil(uintptr_t address) {
    return UNLIKELY(address - (uintptr_t)PEEK(interpreter.gil) - 1 < sizeof(struct python_gil));
}
