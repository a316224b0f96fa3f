/* Lists of suppressions as LeakSanitizer and ThreadSanitizer read them, a line of KIND:PATTERN each, and what a pattern
 * matches. */
#pragma once

#include "analyzer/names/names.h"

enum suppression_kind { SUPPRESS_LEAK, SUPPRESS_DEADLOCK, SUPPRESSION_KINDS };

extern const char *const suppression_kinds[];

struct suppression {
    enum suppression_kind kind;
    const char *pattern, *file; /* printable and interned */
    unsigned line;
    const char *glob;     /* interned */
    int64_t count, bytes; /* of the blocks, mappings or cycles that it hides; see suppressions_count */
};

/* A new array of struct suppression, from the NULL-terminated `paths`. */
GArray *suppressions_read(const char *const *paths, GError **error);

/* A new array of those that the program itself carries. Lines that are no entries are passed over. */
GArray *suppressions_of_process(const struct process *process);

/* Whether the entry matches the innermost frame of the stack. */
bool suppression_matches(const struct suppression *entry, struct names *names, const struct process *process,
                         int32_t stack);
