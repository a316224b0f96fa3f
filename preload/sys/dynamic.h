/* Reads the dynamic section of a loaded module. */
#pragma once

#include "preload/sys/compiler.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DYNAMIC_HIDDEN_VERSION = 0x8000 }; /* in an entry of DT_VERSYM */

/* 0 if there is no such entry. */
INLINE uintptr_t dynamic_value(const ElfW(Dyn) * entry, long tag) {
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates only some entries, and only where it can write. */
INLINE const void *dynamic_table(const ElfW(Dyn) * entries, uintptr_t bias, long tag) {
    uintptr_t address = dynamic_value(entries, tag);
    return (const void *)(address && address < bias ? address + bias : address);
}

/* The symbol that the module defines by this name, or NULL. It takes no lock. */
const ElfW(Sym) * dynamic_find(const ElfW(Dyn) * entries, uintptr_t bias, const char *name);

/* A word that the loader fills in from a symbol. */
struct import {
    const ElfW(Sym) * symbol;
    size_t index; /* of the symbol */
    const char *name;
    void **slot;
    bool is_call; /* only the linkage table reads it */
};

/* Goes through those of calls, and with `all` through the others too. Stops, and returns true, when `visit` does. */
bool dynamic_visit_imports(const ElfW(Dyn) * entries, uintptr_t bias, bool all,
                           bool (*visit)(const struct import *, void *), void *context);
