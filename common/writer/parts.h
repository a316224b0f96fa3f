/* The parts of a process's JSON, which ledger_json.c puts together. None calls another. */
#pragma once

#include "common/writer/render.h"

void render_count_stacks(struct render *render);
void render_stacks(struct render *render);
void render_threads(struct render *render);
void render_locks(struct render *render);
void render_lock_orders(struct render *render);
void render_timeline(struct render *render);
void render_slices(struct render *render);
void render_history(struct render *render);
void render_counters(struct render *render);
void render_peak_error(struct render *render);
void render_leak_scan(struct render *render);

/* These say whether a table is written at all. */
bool render_has_leaks(const struct render *render);
bool render_has_retention(const struct render *render);
bool render_has_counters(const struct render *render);

/* These add the rows that the ledger does not hold as such. */
void render_heap_rows(struct render *render);
void render_pool_rows(struct render *render);
void render_unfinished_waits(struct render *render);
void render_pending_blame(struct render *render);
