/* Finds which of many address ranges hold an address. Ranges may overlap. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t reach; /* the largest end up to here, which tells a search when to stop */
};

/* An array of struct range. Add all, sort once, then search. */
GArray *ranges_create(void);
void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value);
void ranges_sort(GArray *ranges);

/* The last range that starts at or before `address`, whether or not it holds it; or NULL. */
const struct range *ranges_before(const GArray *ranges, uint64_t address);

/* The ranges that hold `address`, latest start first: pass NULL as `previous`, then each answer. NULL after the last.
 */
const struct range *ranges_find(const GArray *ranges, uint64_t address, const struct range *previous);
