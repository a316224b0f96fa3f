/* Reads allocators.txt, whose head describes all this. What it returns lasts until the program ends. */
#pragma once

#include "analyzer/redirect/families.h"

enum family_list { LIST_OTHER, LIST_MARK, LIST_TRIPWIRE, LIST_SOURCE, LIST_PART, LISTS };

struct family_prefix {
    const char *text;
    enum family family;
    uint8_t arguments; /* that come before a row's own */
};

struct family_row {
    const char *pattern;
    struct plan_shape shape;
    enum plan_role role;
    const char *helpers[PLAN_HELPERS]; /* less the prefix; or NULL */
};

/* An array of struct family_prefix. */
GArray *family_list_prefixes(void);

/* For a name less its prefix. NULL if there is no such row. */
const struct family_row *family_list_find(enum family family, const char *name);

const GPtrArray *family_list_patterns(enum family_list list);
bool family_list_has(enum family_list list, const char *name);
