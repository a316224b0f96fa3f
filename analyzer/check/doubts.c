#include "analyzer/check/doubts.h"

#include "analyzer/base/words.h"
#include "analyzer/check/limits.h"
#include "analyzer/coverage/unseen.h"
#include "analyzer/figures/samples.h"

#include <inttypes.h>
#include <string.h>

#define PARTIAL_HINT "; --allow-partial judges what was recorded"

static char *blame(const struct process *process, const char *phrase) {
    return phrase ? g_strdup_printf("%s (pid %" PRId64 ") %s", process->program, process->pid, phrase) : NULL;
}

static bool ended_by(const struct process *process, const char *kind) {
    return strcmp(process->ending.kind, kind) == 0;
}

static unsigned count_runs_in(const struct profile *profile, const char *path) {
    g_autofree char *entry = g_build_filename(path, "entry", NULL);
    g_autofree char *folder = g_path_get_dirname(entry);
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        if (strcmp(process->folder, folder) == 0)
            g_hash_table_add(runs, (void *)process->run);
    return g_hash_table_size(runs);
}

char *doubts_of_folders(const struct profile *profile, const char *const *paths) {
    for (; *paths; paths++) {
        unsigned runs = count_runs_in(profile, *paths);
        if (runs > 1)
            return g_strdup_printf("the folder %s mixes %u runs, and some may be stale; empty it before each run, or "
                                   "name the files to judge",
                                   *paths, runs);
    }
    return NULL;
}

static char *identify(const struct process *process, int64_t pid) {
    return g_strdup_printf("%s %" PRId64, process->run, pid);
}

/* A child's failure is for its parent to judge. */
char *doubts_of_endings(const struct profile *profile) {
    g_autoptr(GHashTable) pids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    PROCESSES_EACH (profile, process)
        g_hash_table_add(pids, identify(process, process->pid));
    PROCESSES_EACH (profile, process) {
        g_autofree char *parent = identify(process, process->ppid);
        if (ended_by(process, "running"))
            return blame(process, "was still running" PARTIAL_HINT);
        if (process_has_failed(process) && !g_hash_table_contains(pids, parent)) {
            g_autofree char *phrase = g_strconcat("failed: ", process_ending_text(process), PARTIAL_HINT, NULL);
            return blame(process, phrase);
        }
    }
    return NULL;
}

char *doubts_of_children(const struct profile *profile, bool is_whole_run) {
    if (profile->unprofiled->len) {
        const struct unprofiled *first = &g_array_index(profile->unprofiled, struct unprofiled, 0);
        return g_strdup_printf("%s was not profiled, because %s; --ignore-process leaves it out" PARTIAL_HINT,
                               *first->program ? first->program : "a program", unprofiled_reason(first));
    }
    if (!is_whole_run || profile->ignores_unprofiled || !profile->unseen_child_bytes)
        return NULL;
    return g_strdup_printf("child processes that left no profile touched about %s; " UNSEEN_CHILD_CAUSES PARTIAL_HINT,
                           BYTES_TEXT(profile->unseen_child_bytes));
}

char *doubts_of_absences(const struct profile *profile) {
    if (profile->discarded)
        return g_strdup_printf("the ledgers of %s killed process%s were discarded" PARTIAL_HINT,
                               COUNT_TEXT(profile->discarded), profile->discarded == 1 ? "" : "es");
    g_autoptr(GHashTable) last_images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    PROCESSES_EACH (profile, process)
        g_hash_table_insert(last_images, identify(process, process->pid), (void *)process);
    PROCESSES_EACH (profile, process) {
        g_autofree char *key = identify(process, process->pid);
        if (ended_by(process, "exec") && g_hash_table_lookup(last_images, key) == process)
            return blame(process, "became a program that left no profile: it is static or setuid, or its environment "
                                  "was cleared" PARTIAL_HINT);
    }
    return NULL;
}

/* A filter that keeps nothing would make every figure zero. */
char *doubts_of_filters(struct view *view) {
    bool has_thread = false, has_stack = !view->options.focus && !view->options.ignore;
    PROCESSES_EACH (view->profile, process) {
        THREADS_EACH (process, thread)
            has_thread |= view_keeps_thread(view, thread);
        for (int32_t stack = 1; stack < process->unknown_stack && !has_stack; stack++)
            has_stack = view_keeps_stack(view, process, stack);
    }
    if (view->options.threads && !has_thread)
        return g_strdup_printf("no thread matches --thread %s", view->options.threads[0]);
    return has_stack ? NULL : g_strdup_printf("--%s leaves no stack", view->options.focus ? "focus" : "ignore");
}

static bool uses_table(const struct metric *metric, enum table table) {
    return metric->sources[0].table == table || (metric->sources[1].offset && metric->sources[1].table == table);
}

static bool is_of_heap(const struct metric *metric) {
    return metric_is_of_blocks(metric) || uses_table(metric, TABLE_JOINT_PEAK);
}

static bool is_of_waits(const struct metric *metric) {
    return uses_table(metric, TABLE_WAITS) || uses_table(metric, TABLE_HOLDERS) || uses_table(metric, TABLE_WAKES);
}

/* A kind of loss that is not known here may touch any figure. */
static bool loss_matters(const char *what, const struct metric *metric, const struct scope *scope) {
    const struct {
        const char *what;
        bool matters;
    } losses[] = {
        {"heap", is_of_heap(metric)},
        {"inlined", is_of_heap(metric)},
        {"mappings", uses_table(metric, TABLE_MAPPINGS) || uses_table(metric, TABLE_JOINT_PEAK)},
        {"wakers", uses_table(metric, TABLE_WAKES) && scope->thread},
        {"waits", is_of_waits(metric) || uses_table(metric, TABLE_CYCLES)},
        {"lock_orders", uses_table(metric, TABLE_CYCLES)},
        {"switches", is_of_waits(metric)},
        {"samples", uses_table(metric, TABLE_CPU_TIME)},
        {"counters", metric_is_of_pools(metric)},
        {"stacks", scope->function != NULL},
        {"threads", scope->thread != NULL},
        {"locks", uses_table(metric, TABLE_HOLDERS) && (scope->function || scope->thread)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
        if (strcmp(losses[i].what, what) == 0)
            return losses[i].matters;
    return true;
}

/* A free that is not seen makes a figure too high, so not even a broken limit is sure. */
static char *doubt_entry_points(const struct process *process, const struct metric *metric) {
    const struct doubted_entry *entry = &process->doubted_entries[metric_is_of_pools(metric)];
    return entry->reason && (metric_is_of_pools(metric) || is_of_heap(metric))
               ? g_strdup_printf("has an allocator whose %s %s" PARTIAL_HINT, entry->name, entry->reason)
               : NULL;
}

static char *doubt_recording(const struct process *process, const struct metric *metric, const struct scope *scope) {
    const char *event = metric->event;
    if (metric == &metrics[METRIC_WALL] && metric_recorded_by(metric, process))
        event = metrics[METRIC_BLOCKED].event;
    /* One that was killed has no resident size only if it never grew. */
    if (metric->has_no_threads && !metric_recorded_by(metric, process) &&
        !(metric->is_total && process_died_unseen(process) && process_has_event(process, "heap")))
        return g_strdup_printf("has no %s; %s", metric->name, metric_recording_advice(metric));
    if (!metric->has_no_threads && !metric_is_of_pools(metric) && !process_has_event(process, event))
        return g_strdup_printf("did not record the %s event; run it with LIBPROF_EVENTS=+%s, or as analyzer check ... "
                               "-- COMMAND",
                               event, event);
    if (process->own_malloc && process->usage.has_sanitizer && is_of_heap(metric))
        return g_strdup("has a sanitizer's malloc linked in, so its heap was not seen; link it with -shared-libsan, or "
                        "limit peak-rss-bytes");
    if (process->own_malloc && is_of_heap(metric))
        return g_strdup("has its own malloc, so its heap was not seen; peak-rss-bytes covers it, and --ignore-process "
                        "leaves it out");
    for (size_t i = 0; i < process->loss_count; i++)
        if (loss_matters(process->losses[i].what, metric, scope))
            return g_strdup_printf("lost records (%s: %s), so the figure may be too low", process->losses[i].what,
                                   COUNT_TEXT(process->losses[i].count));
    return NULL;
}

static const char *doubt_coverage(const struct process *process, const struct metric *metric) {
    if (metric->is_total) /* the kernel keeps it */
        return NULL;
    if (process->settings.delay_ns || process->settings.duration_ns)
        return "was recorded only in a window (LIBPROF_DELAY, LIBPROF_DURATION)" PARTIAL_HINT;
    if (process->attached)
        return "was recorded only in the window of an attach" PARTIAL_HINT;
    if (process->paused_ns)
        return "paused the recording (prof_pause)" PARTIAL_HINT;
    if (is_of_waits(metric) && (process->settings.min_wait_ns || process->settings.max_wait_ns))
        return "kept only some waits (LIBPROF_MIN_WAIT, LIBPROF_MAX_WAIT)" PARTIAL_HINT;
    return NULL;
}

/* An image that ends by exec has no leaks to judge. */
static char *doubt_scans(const GPtrArray *processes, bool partial) {
    const struct process *unscanned = NULL;
    bool any_scanned = false;
    for (unsigned i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        if (ended_by(process, "exec"))
            continue;
        any_scanned |= !process_leak_scan_failure(process);
        unscanned = process_leak_scan_failure(process) ? process : unscanned;
    }
    if (!unscanned || (partial && any_scanned))
        return NULL;
    g_autofree char *phrase = g_strconcat("was not scanned for leaks: ", process_leak_scan_failure(unscanned),
                                          any_scanned ? PARTIAL_HINT : "", NULL);
    return blame(unscanned, phrase);
}

static char *doubt_pools(const GPtrArray *processes, const struct metric *metric) {
    for (unsigned i = 0; i < processes->len; i++)
        if (metric_recorded_by(metric, processes->pdata[i]))
            return NULL;
    return g_strconcat("no process has a pool; ", metric_recording_advice(metric), NULL);
}

static char *doubt_runs(const GPtrArray *processes, const struct metric *metric, const struct scope *scope) {
    if (scope->process)
        return g_strdup_printf("%s is of the whole run; limit a process's peak-rss-bytes", metric->name);
    g_autoptr(GHashTable) measured = g_hash_table_new(NULL, NULL);
    POINTERS_EACH (const struct process, processes, process)
        if (metric_recorded_by(metric, process))
            g_hash_table_add(measured, (void *)process->run);
    POINTERS_EACH (const struct process, processes, process)
        if (!g_hash_table_contains(measured, process->run))
            return g_strdup_printf("the run of %s has no %s; %s", process->program, metric->name,
                                   metric_recording_advice(metric));
    return NULL;
}

char *doubts_of_metric(const GPtrArray *processes, const struct metric *metric, const struct scope *scope,
                       bool partial) {
    if (metric->is_of_run)
        return doubt_runs(processes, metric, scope);
    for (unsigned i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        g_autofree char *recording =
            (partial ? NULL : doubt_entry_points(process, metric)) ?: doubt_recording(process, metric, scope);
        char *doubt = blame(process, recording ?: partial ? NULL : doubt_coverage(process, metric));
        if (doubt)
            return doubt;
    }
    if (metric_is_of_pools(metric))
        return doubt_pools(processes, metric);
    return metric_is_of_scan(metric) ? doubt_scans(processes, partial) : NULL;
}

char *doubts_of_unseen(struct view *view, const GPtrArray *processes, const struct metric *metric, int64_t room) {
    for (unsigned i = 0; i < processes->len; i++) {
        g_autoptr(GArray) all = unseen_in_process(view, processes->pdata[i]);
        ARRAY_EACH (const struct unseen, all, unseen) {
            int64_t reach = room == ROOM_OF_BASELINE && !unseen_is_sure(unseen) ? 0 : unseen_reach(unseen, metric);
            if (reach > MAX(room, 0)) {
                g_autofree char *phrase = g_strconcat(unseen->text, "; peak-rss-bytes covers that" PARTIAL_HINT, NULL);
                return blame(processes->pdata[i], phrase);
            }
            room -= metric->largest_process ? 0 : reach;
        }
    }
    return NULL;
}

char *doubts_of_heap_share(struct view *view, const GPtrArray *processes, const struct metric *metric) {
    enum { LEAST_BYTES = 4 << 20 }; /* every program has some code and stack */
    const struct process *largest = NULL;
    for (unsigned i = 0; i < processes->len; i++)
        if (!largest ||
            ((const struct process *)processes->pdata[i])->peaks.resident_bytes > largest->peaks.resident_bytes)
            largest = processes->pdata[i];
    if (!largest || view_is_filtered(view) || metric != &metrics[METRIC_PEAK_BYTES])
        return NULL;
    int64_t heap_bytes = samples_process_total(view, largest, metric);
    if (largest->peaks.resident_bytes - heap_bytes < MAX(heap_bytes + 1, LEAST_BYTES))
        return NULL;
    return g_strdup_printf("peak-bytes is the heap alone, which is only %s of the %s that %s had in RAM. To limit all "
                           "of it, use peak-rss-bytes.",
                           BYTES_TEXT(heap_bytes), BYTES_TEXT(largest->peaks.resident_bytes), largest->program);
}
