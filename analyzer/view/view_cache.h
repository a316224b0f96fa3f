/* Private to the view's own files. */
#pragma once

#include "analyzer/base/arena.h"
#include "analyzer/base/map.h"
#include "analyzer/view/view.h"

struct location_cache {
    const char *label, *place;
    unsigned matches;
    bool matches_known, wrapper, wrapper_known, hidden, hidden_known, container, container_known;
};

struct call_entry {
    struct call call;
    const struct call *first_callee;
    bool is_in_python;
};

/* Each array is by stack, and is made on first use. */
struct process_cache {
    const struct process *process; /* the key */
    uint8_t *matches;
    const struct call **calls;
    const struct location **sites;
    int32_t *site_stacks, *script_sites;
    const char **roles; /* by thread */
    UT_hash_handle hh;
};

struct view_cache {
    GArray *locations; /* struct location_cache, by id */
    struct process_cache *processes, *last_process;
    struct arena call_arena;
    uint32_t call_count;
    GHashTable *calls;   /* all but the first callee of each call */
    GPtrArray *inferred; /* functions that behave as wrappers; NULL until a site is asked for */
    GHashTable *is_inferred;
    struct view *whole, *own_whole;
    GArray *results;
    GArray *pending; /* scratch: stacks on the way to a known one */
};

/* Valid until the next call. */
struct location_cache *view_cache_location(struct view *view, const struct location *location);

struct process_cache *view_cache_process(struct view *view, const struct process *process);

/* Adds to the view's inferred wrappers. Sites found before it are void. */
void view_add_wrapper(struct view *view, const struct function *function);
void view_forget_sites(struct view *view);

unsigned view_location_matches(struct view *view, const struct location *location);

/* Whether the stack's innermost frame is more than wrappers. */
bool view_has_own_code(struct view *view, const struct process *process, int32_t stack);

/* The stack that ends in the site's frame, if Python's frames or a JIT's decide that; else NONE. */
int32_t view_script_site(struct view *view, const struct process *process, int32_t stack);
