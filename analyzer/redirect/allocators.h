/* Finds a module's allocators, and plans how to redirect them; see include/ledger/plan.h. */
#pragma once

#include "analyzer/redirect/shapes.h"
#include "analyzer/symbols/locate.h"

struct planner {
    struct locator locator;
    const struct rights *rights;
    GArray *pools;     /* struct pool_function */
    bool is_attaching; /* so no call of malloc reaches the library by its name */
};

void planner_init(struct planner *planner, const struct symbols_options *options, GArray *pools, bool is_attaching);
void planner_deinit(struct planner *planner);

struct planned_module {
    Elf *elf; /* may be NULL */
    const char *path;
    bool is_program;
    GArray *inside; /* or NULL. Gets ranges of code, of which a thread in malloc's allocator has one on its stack. */
};

/* The caller frees it. It has no entries if there is nothing to say. */
struct plan *planner_plan(struct planner *planner, const struct planned_module *module);

/* Says on stderr which functions of --allocator no module had. */
void planner_warn(const struct planner *planner);
