/* The names of counters. Each is copied into the ledger once, so it outlives the module or buffer that held it. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NAME_TOO_MANY "[too many names]"

struct name {
    const char *bytes;
    size_t length;
};

/* Cuts a long name, and gives NULL and "" one. */
struct name name_of(const char *text);

/* "ns::Table::grow", from "void ns::Table::grow(int)" and "grow". */
struct name name_in_signature(const char *signature, const char *function);

uint64_t name_hash(struct name name);

/* The key to try when another name has this one. */
INLINE uint64_t name_next_hash(uint64_t hash) {
    return hash * HASH_MULTIPLIER | 1;
}

/* Whether it is the ledger's text at `ref`. */
bool name_is_at(struct name name, uint32_t ref);

/* The ref of its text; 0 when the table or the ledger is full. NAME_TOO_MANY has a place in a full table. */
uint32_t name_intern(struct name name);

bool name_table_is_full(void);
