#include "analyzer/model/distribution.h"

struct histogram distribution_of_view(struct view *view, enum distribution kind) {
    struct histogram merged = {0};
    PROCESSES_EACH (view->profile, process)
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                histogram_merge(&merged, &thread->histograms[kind]);
    return merged;
}
