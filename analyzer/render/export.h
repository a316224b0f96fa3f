/* Choices that several formats make alike. */
#pragma once

#include "analyzer/model/view.h"

/* The call that bears a sample's cost. For memory that is the allocator's caller, as in other heap profiles:
 * otherwise malloc would be the only function with a cost of its own. */
static inline const struct call *export_call(struct view *view, const struct metric *metric,
                                             const struct sample *sample) {
    const struct call *call = view_sample_call(view, sample);
    enum table table = metric->sources[0].table;
    bool is_memory = table == TABLE_HEAP || table == TABLE_LEAKS || table == TABLE_MAPPINGS;
    return is_memory && call->caller && call->location->function->kind == FUNCTION_CALL ? call->caller : call;
}

/* The name of the first process, for a title. */
static inline const char *export_program(const struct view *view) {
    const GPtrArray *processes = view->profile->processes;
    return processes->len ? ((const struct process *)processes->pdata[0])->program : "";
}
