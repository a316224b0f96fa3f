/* The live blocks in order of address, gathered from the shadow. For use while the other threads are stopped. */
#pragma once

#include "preload/leaks/space.h"

struct node {
    uintptr_t address;
    uint64_t size : 48;
    uint64_t color : 8;    /* see graph.c */
    uint64_t leader : 1;   /* see graph.c */
    uint64_t on_cycle : 1; /* see cycles.h */
    uint64_t plain : 1;    /* small, and all of it can be read */
    uint32_t site;         /* ref */
    uint32_t link;         /* see graph.c */
};

struct nodes {
    struct node *all;
    uint32_t count, region_count;
    struct node_region *regions;
    struct range span; /* holds every address that points to a block */
};

/* False when there is no memory. */
bool nodes_init(struct nodes *nodes, struct space *space);

/* How many blocks start at or below this address. */
uint32_t nodes_count_up_to(const struct nodes *nodes, uintptr_t address);
