/* Leaks to leave out, listed as LeakSanitizer reads them: a line of `leak:PATTERN` each. */
#pragma once

#include "analyzer/profile/profile.h"

struct suppression {
    const char *pattern, *file; /* printable and interned */
    unsigned line;
    char *glob;
    int64_t count, bytes; /* of the blocks that it hid, when it was last applied */
};

/* A new array of struct suppression, from the NULL-terminated `paths`. */
GArray *suppressions_read(const char *const *paths, GError **error);

/* Hides the leaks that match, and those that only they point to. The profile's warnings say what was hidden, and list
 * the entries that hid nothing. */
void suppressions_apply(GArray *suppressions, struct profile *profile);
