#include "preload/leaks/dominators.h"

#include "tests/unit/unit.h"

#include <string.h>

enum { MOST = 40 };

static bool has_edge[MOST][MOST];

static uint64_t reach(uint32_t count, uint32_t from, uint64_t seen) {
    seen |= UINT64_C(1) << from;
    for (uint32_t to = 0; to < count; to++)
        if (has_edge[from][to] && !(seen >> to & 1))
            seen = reach(count, to, seen);
    return seen;
}

/* Of the vertices without which it cannot be reached, the one that cuts off fewest. */
static uint32_t dominator_by_definition(uint32_t count, uint32_t vertex) {
    uint32_t nearest = 0;
    for (uint32_t other = 1, most = 0; other < count; other++) {
        uint64_t seen = reach(count, 0, UINT64_C(1) << other);
        if (!(seen >> vertex & 1) && (uint32_t)__builtin_popcountll(seen) > most) {
            most = (uint32_t)__builtin_popcountll(seen);
            nearest = other;
        }
    }
    return nearest;
}

static uint32_t below(uint32_t limit) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(state >> 33) % limit;
}

TEST(random_graphs_have_the_dominators_of_the_definition) {
    for (int round = 0; round < 400; round++) {
        uint32_t count = 2 + below(MOST - 1), firsts[MOST + 1] = {0}, targets[MOST * MOST];
        memset(has_edge, 0, sizeof(has_edge));
        for (uint32_t vertex = 1; vertex < count; vertex++)
            has_edge[vertex - 1 - below(vertex < 4 ? vertex : 4)][vertex] = true;
        for (uint32_t extra = below(count); extra > 0; extra--)
            has_edge[below(count)][1 + below(count - 1)] = true;
        for (uint32_t from = 1; from < count; from++) {
            firsts[from + 1] = firsts[from];
            for (uint32_t to = 1; to < count; to++)
                if (has_edge[from][to] && to != from)
                    targets[firsts[from + 1]++] = to;
        }
        const uint32_t *found = dominators_find(&(struct edges){count, firsts, targets, has_edge[0]});
        for (uint32_t vertex = 1; vertex < count; vertex++)
            assert_int_equal(found[vertex], dominator_by_definition(count, vertex));
    }
}

UNIT_MAIN(UNIT(random_graphs_have_the_dominators_of_the_definition))
