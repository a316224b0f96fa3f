/* Who holds memory, read from a ledger. Free of malloc, stdio and locks. */
#pragma once

#include "common/ledger_view.h"

/* While threads run, a free can be read without its allocation, and a figure is then negative. */
struct holding {
    int64_t live_count, live_bytes, peak_bytes;
};

/* A site's balance, with what other threads freed. `*steps` starts at the view's cells, and bounds the work that a
 * damaged list can cause. */
struct holding holdings_of_site(const struct ledger_view *view, const struct ledger_site *site, int64_t for_peak,
                                uint32_t *steps);

enum { TOTAL_PER_LEAST_SHARE = 1024 };

/* The threads of one stack share an entry. A new stack takes the smallest one's, if it is larger.
 * `about_bytes` is a guess at the point's total, by which small stacks are passed over. */
void holdings_add_share(struct ledger_point *point, struct ledger_share share, int64_t about_bytes);

/* Sets the point's heap to what is live now, or was at the heap's peak, and adds the largest stacks to its shares. */
void holdings_add_heap(const struct ledger_view *view, bool at_peak, int64_t about_bytes, struct ledger_point *point);

/* The same for what is mapped now. */
void holdings_add_mappings(const struct ledger_view *view, int64_t about_bytes, struct ledger_point *point);
