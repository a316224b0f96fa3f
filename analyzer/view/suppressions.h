/* The leaks and the cycles of locks that the user's suppressions, and each program's own, leave out. */
#pragma once

#include "analyzer/view/suppression_list.h"
#include "analyzer/view/view.h"

/* Whether a row of leaks or of lost mappings matches one, or only such a leak points to it. */
bool suppressions_hide(struct view *view, const struct row *leak);

struct lock_cycles {
    const GPtrArray *cycles; /* as in struct process */
    struct rows rows;        /* of TABLE_CYCLES */
    bool may_have_more;
};

/* The cycles that are left without the orders that match. They belong to the view. */
struct lock_cycles suppressions_lock_cycles(struct view *view, const struct process *process);

/* The user's suppressions with their counts, and then those of the programs that hid anything. It belongs to the view.
 */
const GArray *suppressions_count(struct view *view);

/* Adds sentences that say what was hidden, and list the entries that hid nothing. */
void suppressions_warn(struct view *view, GPtrArray *warnings);
