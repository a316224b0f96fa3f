/* The running totals and the largest rows, against a pass over the whole ledger. */
#include "preload/state/levels.h"
#include "common/holdings.h"
#include "preload/state/changes.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { SITES = 5000, LARGE_SITES = 20, STEPS = 60000 };

static struct ledger_site *sites[SITES], *frees[SITES];

static void add_sites(void) {
    for (uint32_t i = 0; i < SITES; i++) {
        uint32_t ref = ledger_add((struct ledger_record){.kind = RECORD_SITE, .stack = i + 1}, sizeof(**sites));
        sites[i] = ledger_at(ref);
        sites[i]->next =
            ledger_add((struct ledger_record){.kind = RECORD_FOREIGN_FREES, .stack = ref}, sizeof(**sites));
        frees[i] = ledger_at(sites[i]->next);
    }
    ledger.cells = ledger.header->cells;
}

static void set_level(unsigned index, int64_t bytes, bool by_another_thread) {
    struct ledger_site *changed = by_another_thread ? frees[index] : sites[index];
    changed->live_bytes += bytes - sites[index]->live_bytes - frees[index]->live_bytes;
    changes_add(changed);
}

static int by_stack(const void *left, const void *right) {
    return (int)((const struct ledger_share *)left)->stack - (int)((const struct ledger_share *)right)->stack;
}

static void compare_with_a_pass(void) {
    struct ledger_point point = {0}, expected = {0};
    changes_take_in();
    levels_read(&point);
    holdings_add_heap(&ledger, false, point.heap_bytes, &expected);
    qsort(point.shares, LEDGER_SHARES, sizeof(*point.shares), by_stack);
    qsort(expected.shares, LEDGER_SHARES, sizeof(*point.shares), by_stack);
    assert_memory_equal(&point, &expected, sizeof(point));
    assert_true(point.shares[LEDGER_SHARES - 1].bytes > 0);
}

TEST(a_point_is_what_a_pass_over_all_rows_gives) {
    unsigned short seed[3] = {1, 2, 3};
    add_sites();
    changes_init();
    for (unsigned step = 1; step <= STEPS; step++) {
        unsigned index = (unsigned)nrand48(seed) % SITES;
        int64_t bytes = nrand48(seed) % (index < LARGE_SITES ? 1 << 24 : 100);
        set_level(index, bytes, step % 3 == 0);
        if (step % 10000 == 0)
            compare_with_a_pass();
    }
    /* A small row that has not changed for long is now among the largest. */
    set_level(SITES - 1, 50, false);
    for (unsigned index = 0; index < SITES - 1; index++)
        set_level(index, 0, index % 2);
    compare_with_a_pass();
}

UNIT_MAIN(UNIT(a_point_is_what_a_pass_over_all_rows_gives))
