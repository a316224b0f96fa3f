/* The rules that an earlier process of this program has learnt, as a hash table that can be stored in a file.
 *
 * A rule's key is made of its offset and its module's build id, size and time, so it holds wherever the module is
 * loaded. A module with no build id has no known rules. Unless they say otherwise, the functions need the
 * slow-path lock. */
#pragma once

#include "preload/unwind/modules.h"
#include "preload/unwind/rules.h"

struct known_rule {
    uint64_t key; /* 0 in a free entry */
    struct rule rule;
};

struct known_rules {
    uint64_t checksum, capacity;
    struct known_rule entries[];
};

/* As many as can be read or made in about a millisecond. */
enum { KNOWN_RULES_MOST = 8192, KNOWN_RULES_MOST_BYTES = 256 << 10 };

/* Uses the table from now on, unless it is damaged or was sealed with another seed. */
void known_rules_adopt(const struct known_rules *table, size_t bytes, uint64_t seed);

/* Of the adopted table, or 0. Needs no lock. */
size_t known_rules_capacity(void);

/* NULL if it is not known. Needs no lock. */
const struct rule *known_rules_find(uintptr_t address, const struct module *module);

/* rules_learn, or the known rule if there is one. `module` is NULL when `object` is. */
struct rule known_rules_get(uintptr_t address, const struct object *object, const struct module *module);

/* Whether so many of the rules in use were not known that a new table is worth its making. */
bool known_rules_are_stale(size_t used_count);

/* An empty table, in the arena, with room for this many; or NULL. */
struct known_rules *known_rules_create(size_t count);

/* Leaves the rule out if it depends on more than the module's unwind table. */
void known_rules_add(struct known_rules *table, uintptr_t address, const struct module *module, struct rule rule);

/* Returns its size in bytes. */
size_t known_rules_seal(struct known_rules *table, uint64_t seed);
