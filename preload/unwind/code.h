/* What is known of each code address: its rule and its frame. All threads read the table with no lock.
 * A hook or a signal handler may use it. */
#pragma once

#include "preload/sys/arena.h"
#include "preload/unwind/known_rules.h"

#include <stddef.h>

#define CODE_HIDDEN UINT32_MAX /* as a frame: the library's own code, which no stack shows */

struct code {
    uintptr_t address; /* inside the instruction; stored last */
    struct rule rule;
    uint32_t frame;
    uint32_t placement; /* of its module */
};

struct code_table {
    size_t mask, count;
    size_t copied; /* the entries before this one are in `larger` too */
    struct code_table *larger;
    _Alignas(32) struct code entries[];
};

extern HIDDEN struct code_table *code_table;

/* The flag is glibc's, and is set while the process has had only one thread. */
bool code_init(const char *single_threaded);

/* NULL if this is no address of code, or there is no memory. */
const struct code *code_learn(uintptr_t address);

INLINE struct code *code_probe(struct code_table *table, uintptr_t address) {
    for (size_t at = address * HASH_MULTIPLIER >> 40;; at++) {
        struct code *code = &table->entries[at & table->mask];
        uintptr_t found = LOAD(code->address);
        if (LIKELY(found == address) || !found)
            return code;
    }
}

INLINE const struct code *code_at(uintptr_t address) {
    const struct code *code = code_probe(LOAD(code_table), address);
    return LIKELY(LOAD(code->address) == address) ? code : code_learn(address);
}

/* The frame for a wrapped call's name, which must be a string constant. */
uint32_t code_label(const char *label);

/* The rules of this process, for another; or NULL. Needs the slow-path lock. */
struct known_rules *code_collect_rules(void);

/* Forgets the code that was in this range. Needs the slow-path lock; threads must then drop what they remember. */
void code_forget(struct range range);
