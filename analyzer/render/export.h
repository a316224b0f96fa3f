/* Choices that several formats make alike. */
#pragma once

#include "analyzer/view/view.h"

/* The call that bears a sample's cost. For memory that is the allocator's caller, as in other heap profiles:
 * otherwise malloc would be the only function with a cost of its own. */
static inline const struct call *export_call(struct view *view, const struct metric *metric,
                                             const struct sample *sample) {
    const struct call *call = view_sample_call(view, sample);
    bool is_memory = metric_is_of_blocks(metric) || metric->sources[0].table == TABLE_MAPPINGS ||
                     metric->sources[0].table == TABLE_COPIED;
    return is_memory && call->caller && call->location->function->kind == FUNCTION_CALL ? call->caller : call;
}

/* The process that gives a report its title: the first, unless that only started another program, as env does. */
static inline const struct process *export_process(const struct view *view) {
    PROCESSES_EACH (view->profile, process)
        if (!g_str_equal(process->ending.kind, "exec"))
            return process;
    return view->profile->processes->pdata[0];
}
