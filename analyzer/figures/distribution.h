/* The histograms of a view and of its sites. Each that is returned needs histogram_deinit. */
#pragma once

#include "analyzer/figures/sites.h"

/* Whether --focus and --ignore can apply. */
bool distribution_has_stacks(const struct view *view, enum distribution kind);

/* Of the threads that the view keeps, and of its stacks if there are any. */
struct histogram distribution_of_view(struct view *view, enum distribution kind);
struct histogram distribution_of_thread(struct view *view, const struct thread *thread, enum distribution kind);

/* Of all the blocks that a site of the heap allocated. Empty if that is not known. */
struct histogram distribution_of_site(struct view *view, const struct site *site, enum distribution kind);
