/* Leaks to leave out, listed as LeakSanitizer reads them: a line of `leak:PATTERN` each. */
#pragma once

#include "analyzer/view/view.h"

struct suppression {
    const char *pattern, *file; /* printable and interned */
    unsigned line;
    char *glob;
    int64_t count, bytes; /* of the blocks that it hides; see suppressions_count */
};

/* A new array of struct suppression, from the NULL-terminated `paths`. */
GArray *suppressions_read(const char *const *paths, GError **error);

/* Whether the leak matches one of the view's suppressions, or only such a leak points to it. */
bool suppressions_hide(struct view *view, const struct row *leak);

/* The view's suppressions with their counts, or NULL. It belongs to the view. */
const GArray *suppressions_count(struct view *view);

/* Adds sentences that say what was hidden, and list the entries that hid nothing. */
void suppressions_warn(struct view *view, GPtrArray *warnings);
