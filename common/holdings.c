#include "common/holdings.h"

static int64_t amount(uint64_t bytes) {
    return bytes > INT64_MAX ? 0 : (int64_t)bytes;
}

struct holding holdings_of_site(const struct ledger_view *view, const struct ledger_site *site, int64_t for_peak,
                                uint32_t *steps) {
    uint32_t live_count = 0;
    uint64_t live_bytes = 0;
    uint64_t peak_bytes = 0;
    while (site && *steps > 0) {
        live_count += site->live_count;
        live_bytes += (uint64_t)site->live_bytes;
        peak_bytes += (uint64_t)ledger_site_peak_bytes(site, for_peak);
        site = site->next ? ledger_view_at(view, site->next, RECORD_FOREIGN_FREES, sizeof(*site)) : NULL;
        --*steps;
    }
    return (struct holding){live_count > UINT32_MAX - (1U << 24) ? (int32_t)live_count : (int64_t)live_count,
                            (int64_t)live_bytes, (int64_t)peak_bytes};
}

void holdings_add_share(struct ledger_point *point, struct ledger_share share, int64_t about_bytes) {
    if (share.bytes <= 0 || share.bytes < about_bytes / TOTAL_PER_LEAST_SHARE)
        return;
    struct ledger_share *least = point->shares;
    for (struct ledger_share *entry = point->shares; entry < point->shares + LEDGER_SHARES; entry++) {
        if (entry->bytes > 0 && entry->stack == share.stack && entry->mapped == share.mapped) {
            entry->bytes = amount((uint64_t)entry->bytes + (uint64_t)share.bytes);
            return;
        }
        least = entry->bytes < least->bytes ? entry : least;
    }
    if (share.bytes > least->bytes)
        *least = share;
}

void holdings_add_heap(const struct ledger_view *view, bool at_peak, int64_t about_bytes, struct ledger_point *point) {
    int64_t for_peak = ledger_stamp_peak_bytes(view->header->peak.stamp);
    uint32_t steps = view->cells;
    uint64_t total_bytes = 0;
    LEDGER_EACH (view, RECORD_SITE, const struct ledger_site, site) {
        struct holding holding = holdings_of_site(view, site, for_peak, &steps);
        int64_t bytes = amount((uint64_t)(at_peak ? holding.peak_bytes : holding.live_bytes));
        holdings_add_share(point, (struct ledger_share){site->head.stack, false, bytes}, about_bytes);
        total_bytes += (uint64_t)bytes;
    }
    point->heap_bytes = amount(total_bytes);
}

void holdings_add_mappings(const struct ledger_view *view, int64_t about_bytes, struct ledger_point *point) {
    uint64_t total_bytes = 0;
    LEDGER_EACH (view, RECORD_MAPPINGS, const struct mappings_row, site) {
        holdings_add_share(point, (struct ledger_share){site->head.stack, true, amount(site->mapped_bytes)},
                           about_bytes);
        total_bytes += site->mapped_bytes;
    }
    point->mapped_bytes = amount(total_bytes);
}
