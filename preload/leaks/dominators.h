/* Immediate dominators, by the Semi-NCA algorithm. Vertex 0 is the root of all, and every vertex is reachable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct edges {
    uint32_t vertex_count;
    uint32_t *firsts;  /* for each vertex and one more, its first place in `targets` */
    uint32_t *targets; /* of the vertices other than 0 */
    bool *is_rooted;   /* vertex 0 has an edge to it */
};

/* Returns each vertex's, or NULL when there is no memory. `targets` is overwritten. */
uint32_t *dominators_find(const struct edges *edges);
