/* The allocators that are known by their functions' names, which are in allocators.txt. */
#pragma once

#include "analyzer/redirect/functions.h"
#include "include/ledger/plan.h"

enum family {
    FAMILY_STANDARD,
    FAMILY_JEMALLOC,
    FAMILY_MIMALLOC,
    FAMILY_TCMALLOC,
    FAMILY_GOOGLE,
    FAMILY_RUST,
    FAMILY_OPERATORS,
    FAMILY_BULK, /* of any allocator, the functions that may free many blocks at once */
    FAMILY_POOL,
    FAMILIES
};

struct member {
    struct elf_function function;
    struct plan_shape shape;
    const char *label;   /* for its stacks */
    enum plan_role role; /* these two are for FAMILY_BULK */
    uint64_t helpers[PLAN_HELPERS];
};

/* Adds each of the functions that belongs to one, as a struct member, to that family's array. */
void families_sort(const GArray *functions, GArray *members[FAMILIES]);

/* For any function of a module that has a known allocator: ROLE_TRIPWIRE, ROLE_SOURCE, or else ROLE_HEAP. */
enum plan_role families_role_of(const char *name);

/* Whether the name is that of some part of a known allocator. */
bool families_own(const char *name);

bool families_is_standard(const char *name);

/* Whether a function of this name gives out blocks, in malloc's family or a known allocator's. */
bool families_allocates(const char *name);
