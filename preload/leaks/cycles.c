#include "preload/leaks/cycles.h"

enum { MOST_EDGES = 1 << 26 }; /* of one flood */

bool cycles_init(struct cycles *cycles, const struct nodes *nodes, uint64_t words) {
    *cycles = (struct cycles){
        .last_edges = arena_allocate(nodes->count * sizeof(uint32_t)),
        .edge_limit = (uint32_t)MIN(words, (uint64_t)MOST_EDGES),
        .pending = arena_allocate((nodes->count + 1UL) * sizeof(uint32_t)),
    };
    cycles->edges = arena_allocate((cycles->edge_limit + 1UL) * sizeof(*cycles->edges));
    return cycles->last_edges && cycles->pending && cycles->edges;
}

/* Blocks of earlier floods keep stale edges, but none of them leads to this root, and so none is visited. */
void cycles_mark(struct cycles *cycles, struct nodes *nodes, const struct node *root) {
    size_t count = 0;
    cycles->pending[count++] = (uint32_t)(root - nodes->all);
    while (count) {
        for (uint32_t at = cycles->last_edges[cycles->pending[--count]]; at; at = cycles->edges[at].previous) {
            struct node *source = &nodes->all[cycles->edges[at].source];
            if (!source->on_cycle)
                cycles->pending[count++] = cycles->edges[at].source;
            source->on_cycle = true;
        }
    }
    cycles->edge_count = 0;
}
