#include "preload/leaks/dominators.h"

#include "preload/sys/arena.h"

/* But for `numbers`, these are by a vertex's number in depth-first order, and hold such numbers. */
struct search {
    const struct edges *edges;
    uint32_t count;
    uint32_t *numbers; /* by vertex; 0 until it is reached */
    uint32_t *vertices, *parents, *semis;
    uint32_t *cursors;      /* the next edge to follow; later, the ancestor in the forest */
    uint32_t *later, *next; /* lists of the edges that come from higher numbers: a place in `targets`, plus one */
    uint32_t *path;
};

static uint32_t enter(struct search *search, uint32_t vertex, uint32_t parent) {
    uint32_t number = search->numbers[vertex] = ++search->count;
    search->vertices[number] = vertex;
    search->parents[number] = parent;
    search->semis[number] = search->edges->is_rooted[vertex] ? 0 : parent;
    search->cursors[number] = search->edges->firsts[vertex];
    return number;
}

static void search_from(struct search *search, uint32_t vertex) {
    const struct edges *edges = search->edges;
    for (uint32_t at = enter(search, vertex, 0); at;) {
        uint32_t edge = search->cursors[at]++;
        if (edge == edges->firsts[search->vertices[at] + 1]) {
            at = search->parents[at];
            continue;
        }
        uint32_t target = search->numbers[edges->targets[edge]];
        if (!target) {
            at = enter(search, edges->targets[edge], at);
        } else if (at < target) {
            search->semis[target] = MIN(search->semis[target], at);
        } else if (search->semis[target]) {
            edges->targets[edge] = at;
            search->next[edge] = search->later[target];
            search->later[target] = edge + 1;
        }
    }
}

/* The least semidominator on the way up from `from`, among the numbers above `limit`. Shortens that way. */
static uint32_t least_above(const struct search *search, uint32_t *least, uint32_t from, uint32_t limit) {
    uint32_t *ancestors = search->cursors;
    uint32_t length = 0;
    for (uint32_t at = from; ancestors[at] > limit; at = ancestors[at])
        search->path[length++] = at;
    while (length-- > 0) {
        uint32_t at = search->path[length];
        least[at] = MIN(least[at], least[ancestors[at]]);
        ancestors[at] = ancestors[ancestors[at]];
    }
    return least[from];
}

uint32_t *dominators_find(const struct edges *edges) {
    struct search search = {.edges = edges};
    uint32_t **arrays[] = {&search.numbers, &search.vertices, &search.parents, &search.semis,
                           &search.cursors, &search.later,    &search.path,    &search.next};
    for (size_t i = 0; i < sizeof(arrays) / sizeof(*arrays); i++) {
        size_t count = arrays[i] == &search.next ? edges->firsts[edges->vertex_count] : edges->vertex_count;
        if (!(*arrays[i] = arena_allocate((count + 1) * sizeof(uint32_t))))
            return NULL;
    }
    for (uint32_t vertex = 1; vertex < edges->vertex_count; vertex++)
        if (edges->is_rooted[vertex] && !search.numbers[vertex])
            search_from(&search, vertex);
    uint32_t *least = search.numbers; /* which has served */
    for (uint32_t at = search.count; at > 0; at--) {
        for (uint32_t edge = search.later[at]; edge && search.semis[at]; edge = search.next[edge - 1]) {
            uint32_t source = edges->targets[edge - 1];
            uint32_t semi = source > at ? least_above(&search, least, source, at) : at;
            search.semis[at] = MIN(search.semis[at], semi);
        }
        least[at] = search.semis[at];
        search.cursors[at] = search.parents[at];
    }
    uint32_t *by_number = search.parents;
    uint32_t *by_vertex = search.numbers;
    for (uint32_t at = 1; at <= search.count; at++) {
        while (by_number[at] > search.semis[at])
            by_number[at] = search.semis[at] ? by_number[by_number[at]] : 0;
        by_vertex[search.vertices[at]] = search.vertices[by_number[at]];
    }
    return by_vertex;
}
