/* Numbers all that the page's tables refer to, and lists it as `Profile` in js/types.js describes. */
#pragma once

#include "analyzer/diff/diff.h"
#include "analyzer/profile/row_map.h"
#include "analyzer/render/numbering.h"

enum catalog_list { LIST_ORIGINS, LIST_FUNCTIONS, LIST_PLACES, LIST_SITES, LIST_THREADS, LIST_LOCKS, LISTS };

/* The two sides of a comparison share it, so there code and threads are told apart by their labels alone. */
struct catalog {
    const struct diff *diff; /* or NULL */
    struct numbering *numberings[LISTS];
    json_t *lists[LISTS];
    GHashTable *process_numbers; /* by id */
    RowMap nodes;
    GString *node_distances, *node_places;
    const struct view *last_view;
    GArray *node_of_call;  /* numbers plus one, by the id of a call of that view */
    GPtrArray *unnumbered; /* scratch */
};

struct catalog *catalog_create(struct view *view, const struct diff *diff);

/* Frees it, and returns an object of its lists. */
json_t *catalog_finish(struct catalog *catalog);

/* Call it before a view that it has seen is destroyed. */
void catalog_forget_view(struct catalog *catalog);

guint catalog_node(struct catalog *catalog, struct view *view, const struct process *process, int32_t stack);
guint catalog_place(struct catalog *catalog, struct view *view, const struct location *location);

/* As sites_rank groups them. */
guint catalog_site(struct catalog *catalog, struct view *view, const struct process *process, int32_t stack, int kind);
guint catalog_thread(struct catalog *catalog, struct view *view, const struct thread *thread);

/* In a comparison all are 0. */
guint catalog_process(const struct catalog *catalog, const struct process *process);

/* `name` is interned. */
guint catalog_lock(struct catalog *catalog, const char *name);
