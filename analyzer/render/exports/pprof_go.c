/* The profiles of Go's runtime, with its sample types and its meanings. */
#include "analyzer/figures/samples.h"
#include "analyzer/render/export.h"
#include "analyzer/render/exports/pprof.h"
#include "analyzer/render/exports/pprof_writer.h"

#include <string.h>

enum { MOST_TYPES = 4 };

struct go_type {
    const char *name;
    enum metric_id metric;
    bool is_count; /* of the waits or samples behind the metric */
};

#define HEAP_TYPES                                                                                                     \
    {                                                                                                                  \
        {"alloc_objects", METRIC_ALLOC_COUNT, false}, {"alloc_space", METRIC_ALLOC_BYTES, false},                      \
            {"inuse_objects", METRIC_LIVE_COUNT, false}, {                                                             \
            "inuse_space", METRIC_LIVE_BYTES, false                                                                    \
        }                                                                                                              \
    }

/* Go puts a lock's delay at the stack of its holder. */
static const struct go_profile {
    const char *name, *default_type, *period_type;
    enum unit period_unit;
    struct go_type types[MOST_TYPES];
} go_profiles[] = {
    {"heap", NULL, "space", UNIT_BYTES, HEAP_TYPES},
    {"allocs", "alloc_space", "space", UNIT_BYTES, HEAP_TYPES},
    {"mutex",
     NULL,
     "contentions",
     UNIT_COUNT,
     {{"contentions", METRIC_LOCK_BLAME, true}, {"delay", METRIC_LOCK_BLAME, false}}},
    {"block",
     NULL,
     "contentions",
     UNIT_COUNT,
     {{"contentions", METRIC_BLOCKED, true}, {"delay", METRIC_BLOCKED, false}}},
    {"profile", NULL, "cpu", UNIT_NS, {{"samples", METRIC_CPU, true}, {"cpu", METRIC_CPU, false}}},
    {"goroutine", NULL, "goroutine", UNIT_COUNT, {{0}}},
};

/* Both sides of a difference go by the thread as it is now, since it may have changed its name. */
static const struct thread *thread_now(const struct view *view, const struct thread *thread) {
    const struct process *process = profile_find_process(view->profile, thread->process);
    int32_t index = thread_index(thread);
    return index < (int32_t)process->thread_count ? process_thread(process, index) : &process->nobody;
}

/* Blame has no count, so it is taken to be of waits of its lock's mean length in `process`. */
static int64_t count_of(const struct sample *sample, const struct metric *metric, const struct process *process) {
    if (metric->count.noun)
        return G_STRUCT_MEMBER(int64_t, sample->row, metric->count.offset);
    if (metric == &metrics[METRIC_CPU])
        return sample->row->cpu.samples;
    int32_t lock = sample->row->lock;
    int64_t mean_ns = (size_t)lock < process->lock_count ? histogram_mean(&process->locks[lock].wait) : 0;
    return mean_ns ? MAX(sample->value / mean_ns, 1) : 1;
}

static void add_samples(struct pprof *pprof, struct view *view, struct view *source, const struct go_type *type) {
    const struct metric *metric = &metrics[type->metric];
    g_autoptr(GArray) samples = samples_of_view(source, metric);
    SAMPLES_EACH (samples, sample) {
        const struct call *call = export_call(source, metric, sample);
        const struct thread *thread = thread_now(view, sample->thread);
        int64_t value = type->is_count ? count_of(sample, metric, thread->process) : sample->value;
        pprof_add_value(pprof, source == view ? call : view_adopt_call(view, call), view_thread_label(view, thread),
                        source == view ? value : -value);
    }
}

/* Only one that waits has a stack. */
static void add_threads(struct pprof *pprof, struct view *view, struct view *source) {
    PROCESSES_EACH (source->profile, process) {
        THREADS_EACH (process, thread) {
            int32_t stack = thread->waiting.kind == KIND_RUNNING ? process->unknown_stack : thread->waiting.stack;
            if (!thread->ended && view_keeps_thread(source, thread))
                pprof_add_value(pprof, view_adopt_call(view, view_call(source, process, stack)),
                                view_thread_label(source, thread), source == view ? 1 : -1);
        }
    }
}

static int64_t time_between(const struct view *view, const struct view *earlier) {
    const struct process *then = earlier->profile->processes->pdata[0];
    const struct process *now = profile_find_process(view->profile, then);
    return MAX(now->duration_ns - then->duration_ns, 1);
}

void pprof_write_as_go(struct view *view, struct view *earlier, const char *name, FILE *out) {
    const struct go_profile *profile = go_profiles;
    while (strcmp(profile->name, name) != 0)
        profile++;
    struct pprof *pprof = pprof_create(view);
    if (!profile->types->name) {
        pprof_add_type(pprof, name, UNIT_COUNT);
        add_threads(pprof, view, view);
        if (earlier)
            add_threads(pprof, view, earlier);
    }
    for (const struct go_type *type = profile->types; type < profile->types + MOST_TYPES && type->name; type++) {
        pprof_add_type(pprof, type->name, type->is_count ? UNIT_COUNT : metrics[type->metric].unit);
        add_samples(pprof, view, view, type);
        if (earlier)
            add_samples(pprof, view, earlier, type);
    }
    int64_t period = profile->period_unit == UNIT_NS      ? 1000000000 / MAX(export_process(view)->settings.cpu_hz, 1)
                     : profile->period_unit == UNIT_BYTES ? profile_sample_bytes(view->profile)
                                                          : 1;
    pprof_finish(pprof,
                 &(struct pprof_facts){profile->default_type, profile->period_type, profile->period_unit,
                                       MAX(period, 1), earlier ? time_between(view, earlier) : 0},
                 out);
}
