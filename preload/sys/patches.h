/* Entry points that have been redirected by a plan. Each has a stub, which enters a wrapper, and a copy of its first
 * instructions, through which the wrapper calls it. Those stay for good, since a thread may be in them at any time.
 *
 * Nothing here calls libc or takes a lock: it runs before libc has started, and while other threads are stopped. */
#pragma once

#include "include/ledger/plan.h"
#include "preload/sys/real.h"

#include <stddef.h>

struct patch {
    _Alignas(64) uint8_t stub[16];
    struct plan_entry plan;
    uintptr_t entry;
    const struct patch *self; /* for the stub to push */
    const void *wrapper;
    const char *label;
};

/* Sets `wrapper` and `label`. The stub passes the patch as the sixth argument; or, if the plan says that it saves
 * registers, below a new frame record. */
typedef void patch_setter(struct patch *patch);

/* Makes the stubs for a module. Nothing leads to them yet. */
void patches_prepare(const struct plan *plan, uintptr_t bias, patch_setter *set_up);

/* No other thread may be running, nor stopped where patches_overwrite says. */
void patches_apply(void);
void patches_undo(void);

/* Whether the instruction at this address would no longer be whole. */
bool patches_overwrite(uintptr_t pc);

/* The one after `previous`, or with NULL the first, of those that have been prepared since the last undo. */
const struct patch *patches_next(const struct patch *previous);

/* The patch that redirects the function at this address, or NULL. */
const struct patch *patches_at(const void *function);

/* Whether this is code by which a linked-in allocator takes memory for itself. */
bool patches_is_source(uintptr_t address);

INLINE any_function *patch_original(const struct patch *patch) {
    return (any_function *)(uintptr_t)patch->plan.code;
}
