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

/* What the calling thread was last seen to do with the GIL. */
enum { HOLD_UNKNOWN, HOLD_TAKEN, HOLD_DROPPED };
extern HIDDEN THREAD_LOCAL uint8_t interpreter_hold;

/* For each module as it is first seen, under the cold lock. It calls nothing. */
void interpreter_consider(const struct object *object, const struct module *module);

/* For code that has been unloaded. Needs the cold lock. */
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
