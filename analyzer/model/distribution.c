#include "analyzer/model/distribution.h"

struct histogram distribution_of_view(struct view *view, enum distribution kind) {
    struct histogram merged = {0};
    PROCESSES_EACH (view->profile, process)
        for (size_t i = 0; i < process->thread_count; i++)
            if (view_keeps_thread(view, &process->threads[i]))
                histogram_merge(&merged, &process->threads[i].histograms[kind]);
    return merged;
}
