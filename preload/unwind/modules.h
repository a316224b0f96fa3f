/* The loaded ELF objects, each written to the ledger when it is first seen. */
#pragma once

#include "preload/unwind/objects.h"

struct module {
    uint32_t id;        /* for ledger_frame.module; the same file loaded again has the same one */
    uint32_t placement; /* numbers this struct: one file at one address, however often it is loaded there */
    uint32_t unloads;
    uint64_t file_hash; /* of its build id, size and time; 0 if it has no build id */
    uintptr_t bias;
    struct range range; /* empty while it is not loaded */
    struct range unwind_tables;
    const void *link_map;
    const struct ledger_module *entry;
    struct module *next;
};

/* Is called, under the slow-path lock, for each module as it is first seen. */
extern HIDDEN void (*modules_on_load)(const struct object *, const struct module *);

/* NULL when the ledger is full. Needs the slow-path lock. */
struct module *modules_get(const struct object *object);

/* NULL if it has not been seen yet. A process's only thread needs no lock. */
struct module *modules_find(const struct object *object);

const struct module *modules_first(void);

/* Whether this block, which the loader is freeing, describes a known module. Takes no lock. */
bool modules_is_link_map(const void *block);

/* Finds one module that is no longer loaded, or whose description is `freed`, and marks it unloaded.
 * Returns where it was, or an empty range. Needs the slow-path lock. */
struct range modules_take_unloaded(const void *freed);
