#include "analyzer/coverage/warnings.h"

#include "analyzer/base/words.h"
#include "analyzer/coverage/unnamed.h"
#include "analyzer/coverage/unseen.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/view/suppressions.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define WARN(warnings, ...) g_ptr_array_add(warnings, g_strdup_printf(__VA_ARGS__))

static const struct { const char *what, *text; } loss_texts[] = {SCHEMA_LOSSES(SCHEMA_TEXT)};

static const char *loss_text(const char *what) {
    for (size_t i = 0; i < G_N_ELEMENTS(loss_texts); i++)
        if (strcmp(loss_texts[i].what, what) == 0)
            return loss_texts[i].text;
    return NULL;
}

static int compare_losses(const void *left, const void *right) {
    return strcmp(((const struct loss *)left)->what, ((const struct loss *)right)->what);
}

static bool is_loss_of_time(const char *what) {
    return g_strv_contains((const char *[]){"waits", "samples", "locks", "switches", "wakers", NULL}, what);
}

static void warn_of_losses(const struct view *view, GPtrArray *warnings) {
    const struct profile *profile = view->profile;
    g_autoptr(GArray) losses = g_array_new(FALSE, FALSE, sizeof(struct loss));
    PROCESSES_EACH (profile, process)
        g_array_append_vals(losses, process->losses, (unsigned)process->loss_count);
    g_array_sort(losses, compare_losses);
    int64_t count = 0;
    for (unsigned i = 0; i < losses->len; i++) {
        const struct loss *loss = &g_array_index(losses, struct loss, i);
        if (view->options.about_memory && is_loss_of_time(loss->what))
            continue;
        count = quantity_add(count, loss->count);
        if (i + 1 < losses->len && loss[1].what == loss->what)
            continue;
        if (loss_text(loss->what))
            WARN(warnings, "%s %s.", COUNT_TEXT(count), loss_text(loss->what));
        else
            WARN(warnings, "%s records of the kind '%s' were lost.", COUNT_TEXT(count), loss->what);
        count = 0;
    }
}

/* "blocky (pid 12) and 3 more", or NULL when the test holds for no process. */
static char *name_processes(const struct profile *profile, bool (*test)(const struct process *)) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    PROCESSES_EACH (profile, process)
        if (test(process))
            g_ptr_array_add(names, g_strdup_printf("%s (pid %" PRId64 ")", process->program, process->pid));
    return names->len ? words_list(names, 2) : NULL;
}

static bool hides_heap(const struct process *process) {
    return process->own_malloc && process_has_event(process, "heap") && !process->doubted_entries[false].reason;
}

static bool was_attached(const struct process *process) {
    return process->attached;
}

static void warn_of_leak_scans(const struct profile *profile, GPtrArray *warnings) {
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    PROCESSES_EACH (profile, process) {
        const char *reason = process_leak_scan_failure(process);
        if (process->scan_ns && !reason)
            WARN(warnings,
                 "Leaks and retention are as scanned at %s, %s before this report; pid %" PRId64 " stood still for %s.",
                 MOMENT_TEXT(process->scan_ns), TIME_TEXT(MAX(process->duration_ns - process->scan_ns, 0)),
                 process->pid, TIME_TEXT(process->scan_pause_ns));
        if (!reason || g_ptr_array_find(reasons, reason, NULL))
            continue;
        g_ptr_array_add(reasons, (void *)reason);
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        PROCESSES_EACH (profile, other)
            if (process_leak_scan_failure(other) == reason)
                g_ptr_array_add(names, g_strdup_printf("%s (pid %" PRId64 ")", other->program, other->pid));
        g_autofree char *list = words_list(names, 2);
        WARN(warnings, "%s: leaks were not looked for, because %s.", list, reason);
    }
}

/* One warning for each cause. */
static void warn_of_unprofiled(const struct profile *profile, GPtrArray *warnings) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (unsigned i = 0; i < profile->unprofiled->len; i++)
        g_ptr_array_add(all, &g_array_index(profile->unprofiled, struct unprofiled, i));
    while (all->len) {
        const char *reason = unprofiled_reason(all->pdata[0]);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        int64_t count = 0;
        unsigned kept = 0;
        for (unsigned i = 0; i < all->len; i++) {
            struct unprofiled *unprofiled = all->pdata[i];
            if (unprofiled_reason(unprofiled) != reason) {
                all->pdata[kept++] = unprofiled;
                continue;
            }
            count = quantity_add(count, unprofiled->count);
            if (g_hash_table_add(seen, (void *)unprofiled->program))
                g_ptr_array_add(names, *unprofiled->program ? (void *)unprofiled->program : "another program");
        }
        g_ptr_array_set_size(all, (int)kept);
        g_autofree char *list = words_list(names, 3);
        WARN(warnings, "%s (started %s time%s): not profiled, because %s.", list, COUNT_TEXT(count),
             words_plural(count), reason);
    }
}

/* For each kind, the process that has most of it. */
static void warn_of_unseen(struct view *view, GPtrArray *warnings) {
    struct {
        struct unseen unseen;
        const struct process *process;
        unsigned count;
    } worst[UNSEEN_KINDS] = {0};
    PROCESSES_EACH (view->profile, process) {
        g_autoptr(GArray) all = unseen_in_process(view, process);
        for (unsigned i = 0; i < all->len; i++) {
            const struct unseen *unseen = &g_array_index(all, struct unseen, i);
            if (!worst[unseen->kind].count++ || unseen->bytes > worst[unseen->kind].unseen.bytes) {
                worst[unseen->kind].unseen = *unseen;
                worst[unseen->kind].process = process;
            }
        }
    }
    for (int kind = 0; kind < UNSEEN_KINDS; kind++) {
        g_autofree char *others =
            worst[kind].count > 1 ? g_strdup_printf(", like %u more,", worst[kind].count - 1) : NULL;
        if (worst[kind].count)
            WARN(warnings, "%s (pid %" PRId64 ")%s %s.", worst[kind].process->program, worst[kind].process->pid,
                 others ?: "", worst[kind].unseen.text);
    }
    if (view->profile->unseen_child_bytes)
        WARN(warnings, "By the kernel's count, child processes that are not in this profile touched about %s%s.",
             BYTES_TEXT(view->profile->unseen_child_bytes),
             view->profile->unprofiled->len || view->profile->ignores_unprofiled ? "" : "; " UNSEEN_CHILD_CAUSES);
}

static bool has_unknown_python(const struct process *process) {
    return process->python.module && !process->python.is_known;
}

static bool has_unread_memory(const struct process *process) {
    return process->usage.unread_bytes;
}

static void warn_of_processes(const struct profile *profile, GPtrArray *warnings) {
    static const struct {
        bool (*test)(const struct process *);
        const char *text;
    } checks[] = {
        {hides_heap, "the program has its own malloc, which comes before libprof's, so its heap was not "
                     "seen; " UNSEEN_ALLOCATOR_CURE},
        {was_attached, "this covers only the window of the attach; blocks from before it are not counted, and waits "
                       "that were going on count from its start"},
        {has_unknown_python,
         "its Python is not a release of CPython 3.10 to 3.14 with a GIL, so only native frames are shown"},
        {has_unread_memory, "the leak scan could not read some pages, protected ones or too many shared ones that were "
                            "not in RAM, so some leaks may be false"},
        {process_died_unseen, "died unseen, as by SIGKILL, the OOM killer or an inline exit system call; times end at "
                              "the last sign of life"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autofree char *names = name_processes(profile, checks[i].test);
        if (names)
            WARN(warnings, "%s: %s.", names, checks[i].text);
    }
    PROCESSES_EACH (profile, process) {
        const struct doubted_entry *entry = &process->doubted_entries[true];
        if (!entry->reason)
            continue;
        WARN(warnings, "%s, which --allocator names, %s.", entry->name, entry->reason);
        break;
    }
    warn_of_unprofiled(profile, warnings);
    if (profile->discarded)
        WARN(warnings,
             "The totals leave out %s killed process%s, whose ledgers were discarded before anyone read them.",
             COUNT_TEXT(profile->discarded), profile->discarded == 1 ? "" : "es");
    warn_of_leak_scans(profile, warnings);
    size_t runs = profile_count_runs(profile);
    if (runs > 1)
        WARN(warnings, "These profiles come from more than one run (%zu runs); their figures are added together.",
             runs);
}

static void append_margin(struct view *view, enum metric_id id, int64_t sample_bytes, GString *text) {
    /* Sampling is Poisson, so an estimate of N bytes has a variance of at most N * sample_bytes. */
    int64_t total = samples_total(view, &metrics[id]);
    double percent = total ? 196 * sqrt((double)sample_bytes / (double)total) : INFINITY;
    if (percent < 100)
        g_string_append_printf(text, "%s is within %.*f%%, ", metrics[id].name, percent < 10, fmax(percent, 0.1));
    else
        g_string_append_printf(text, "%s is too small to tell, ", metrics[id].name);
}

static void warn_of_sampling(struct view *view, int64_t sample_bytes, GPtrArray *warnings) {
    g_autoptr(GString) margins = g_string_new(NULL);
    append_margin(view, METRIC_ALLOC_BYTES, sample_bytes, margins);
    append_margin(view, METRIC_PEAK_BYTES, sample_bytes, margins);
    WARN(warnings,
         "Heap figures are estimates, from one sampled allocation per %s. With 95%% confidence %sand a site of %s "
         "is within 20%%.",
         BYTES_TEXT(sample_bytes), margins->str, BYTES_TEXT(MIN(sample_bytes, INT64_MAX / 100) * 100));
}

static void warn_of_settings(struct view *view, GPtrArray *warnings) {
    int64_t sample_bytes = profile_sample_bytes(view->profile);
    int64_t min_wait_ns = 0, max_wait_ns = 0, delay_ns = 0, duration_ns = 0, paused_ns = 0;
    PROCESSES_EACH (view->profile, process) {
        min_wait_ns = MAX(min_wait_ns, process->settings.min_wait_ns);
        max_wait_ns = MAX(max_wait_ns, process->settings.max_wait_ns);
        delay_ns = MAX(delay_ns, process->settings.delay_ns);
        duration_ns = MAX(duration_ns, process->settings.duration_ns);
        paused_ns = MAX(paused_ns, process->paused_ns);
    }
    if (sample_bytes)
        warn_of_sampling(view, sample_bytes, warnings);
    if (min_wait_ns && !view->options.about_memory)
        WARN(warnings, "Waits under %s were left out (LIBPROF_MIN_WAIT).", TIME_TEXT(min_wait_ns));
    if (max_wait_ns && !view->options.about_memory)
        WARN(warnings, "Waits over %s were left out (LIBPROF_MAX_WAIT).", TIME_TEXT(max_wait_ns));
    if (delay_ns)
        WARN(warnings, "The first %s were not recorded (LIBPROF_DELAY).", TIME_TEXT(delay_ns));
    if (duration_ns)
        WARN(warnings, "Recording was limited to %s (LIBPROF_DURATION).", TIME_TEXT(duration_ns));
    if (paused_ns)
        WARN(warnings, "The program paused the recording for %s (prof_pause).", TIME_TEXT(paused_ns));
}

static void warn_of_estimated_waits(const struct profile *profile, GPtrArray *warnings) {
    int64_t estimated_ns = 0, blocked_ns = 0;
    PROCESSES_EACH (profile, process) {
        ROWS_EACH (process, TABLE_WAITS, row) {
            estimated_ns += row->waits.estimated_ns;
            blocked_ns += row->waits.blocked_ns;
        }
    }
    if (estimated_ns > blocked_ns / 20)
        WARN(warnings, "%s of the blocked time is estimated: frequent waits of under 1 ms were checked in batches.",
             TIME_TEXT(estimated_ns));
}

static bool has_scaled_blame(const struct process *process) {
    return (process->settings.min_wait_ns || process->settings.max_wait_ns) && !process->has_slices &&
           process->tables[TABLE_HOLDERS].count;
}

static bool lacks_wall_samples(const struct process *process) {
    enum { LEAST_NS = 50000000 };
    int64_t unsampled_ns = 0, lifetime_ns = 0;
    ROWS_EACH (process, TABLE_OFF_CPU, row)
        unsampled_ns +=
            process_wrapped_call(process, row->stack) == words_intern_exact(NOT_SAMPLED) ? row->wall.off_cpu_ns : 0;
    THREADS_EACH (process, thread)
        lifetime_ns = quantity_add(lifetime_ns, thread->lifetime_ns);
    return unsampled_ns > MAX(lifetime_ns / 20, LEAST_NS);
}

static void warn_of_times(const struct profile *profile, GPtrArray *warnings) {
    g_autofree char *scaled = name_processes(profile, has_scaled_blame);
    g_autofree char *unsampled = name_processes(profile, lacks_wall_samples);
    int64_t dropped = 0;
    PROCESSES_EACH (profile, process)
        THREADS_EACH (process, thread)
            dropped = quantity_add(dropped, process_has_event(process, "trace") ? thread->dropped_slices : 0);
    if (scaled)
        WARN(warnings,
             "%s: an older libprof kept the blame of all waits, and not of the kept ones, so it may name the wrong "
             "holder; record it again.",
             scaled);
    if (unsampled)
        WARN(warnings,
             "%s: some time is " NOT_SAMPLED
             "; the wall event needs analyzer run, leave to read the process's memory, and threads that live a while.",
             unsampled);
    if (dropped)
        WARN(warnings, "The trace was full, and dropped its %s oldest waits and scopes; the totals have them.",
             COUNT_TEXT(dropped));
}

/* A wait and a hold are recorded while the lock is held, which takes about a microsecond. */
static void warn_of_own_contention(struct view *view, GPtrArray *warnings) {
    enum { BRIEF_HOLD_NS = 2000, MANY_WAITS = 1000 };
    g_autoptr(GPtrArray) locks = locks_summarise(view, true);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; i < locks->len; i++) {
        const struct lock_summary *lock = locks->pdata[i];
        if (lock->contended >= MANY_WAITS && lock->hold.count &&
            histogram_percentile(&lock->hold, 99) < BRIEF_HOLD_NS && histogram_mean(&lock->hold) < BRIEF_HOLD_NS / 4 &&
            profile_time_matters(view->profile, lock->wait_ns, 10))
            g_ptr_array_add(names, (void *)lock->name);
    }
    g_autofree char *list = words_list(names, 2);
    if (names->len)
        WARN(warnings,
             "%s: held for less time than it takes to record a wait, so part of the waiting is libprof's own.", list);
}

static void warn_of_mixed_events(const struct profile *profile, GPtrArray *warnings) {
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    for (int i = 0; i < METRICS; i++) {
        unsigned count = 0;
        PROCESSES_EACH (profile, process)
            count += process_has_event(process, metrics[i].event);
        if (count && count < profile->processes->len && !metric_is_of_pools(&metrics[i]) &&
            !metrics[i].has_no_threads &&
            !g_ptr_array_find_with_equal_func(events, metrics[i].event, g_str_equal, NULL))
            g_ptr_array_add(events, (void *)metrics[i].event);
    }
    g_autofree char *list = words_list(events, METRICS);
    if (events->len)
        WARN(warnings, "Only some of the processes recorded %s, so those totals leave the others out.", list);
}

static bool has_cut_stack(const struct process *process) {
    const char *cut = words_intern_exact("[cut]");
    for (size_t i = 0; i < process->stack_count; i++) {
        int32_t parent = process->stacks[i].parent;
        if (parent != NONE && process_wrapped_call(process, parent) == cut)
            return true;
    }
    return false;
}

static void warn_of_cut_stacks(const struct profile *profile, GPtrArray *warnings) {
    PROCESSES_EACH (profile, process) {
        if (!has_cut_stack(process))
            continue;
        WARN(warnings, "Some stacks were deeper than %s frames (LIBPROF_DEPTH); [cut] stands for their outer frames.",
             COUNT_TEXT(process->settings.depth));
        return;
    }
}

static void warn_of_peak_error(struct view *view, GPtrArray *warnings) {
    const struct metric *peak = &metrics[METRIC_PEAK_BYTES];
    int64_t error_bytes = samples_peak_error_bytes(view), peak_bytes = samples_total(view, peak);
    /* Elsewhere the bound stands beside the figure. */
    if (error_bytes > peak_bytes / 100)
        WARN(warnings, "Several threads allocated, so the true peak is within %s of the %s shown.",
             BYTES_TEXT(error_bytes), BYTES_TEXT(peak_bytes));
}

static bool has_thread(struct view *view) {
    PROCESSES_EACH (view->profile, process)
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                return true;
    return false;
}

static void warn_of_thread_filter(struct view *view, GPtrArray *warnings) {
    if (!view->options.threads || has_thread(view))
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (view->profile, process)
        THREADS_EACH (process, thread)
            if (g_hash_table_add(seen, (void *)view_thread_role(view, thread)))
                g_ptr_array_add(names, (void *)view_thread_role(view, thread));
    g_autofree char *list = words_list(names, 8);
    WARN(warnings, "No thread matches --thread %s; the profile has %s.", words_intern(view->options.threads[0]),
         names->len ? list : "none");
}

GPtrArray *warnings_collect(struct view *view, const struct metric *metric) {
    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < view->profile->warnings->len; i++)
        g_ptr_array_add(warnings, g_strdup(view->profile->warnings->pdata[i]));
    suppressions_warn(view, warnings);
    warn_of_thread_filter(view, warnings);
    warn_of_processes(view->profile, warnings);
    warn_of_losses(view, warnings);
    warn_of_settings(view, warnings);
    warn_of_unseen(view, warnings);
    if (!view->options.about_memory) {
        warn_of_estimated_waits(view->profile, warnings);
        warn_of_own_contention(view, warnings);
        warn_of_times(view->profile, warnings);
    }
    warn_of_mixed_events(view->profile, warnings);
    warn_of_cut_stacks(view->profile, warnings);
    if (metric == &metrics[METRIC_PEAK_BYTES])
        warn_of_peak_error(view, warnings);
    unnamed_warn(view, metric, warnings);
    unnamed_warn_of_gaps(view, metric, warnings);
    return warnings;
}

char *warnings_no_data(struct view *view, const struct metric *metric) {
    if (samples_total(view, metric))
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "no data for the metric %s", metric->name);
    const struct process *missed = metric_missed_in(metric, view->profile);
    if (missed)
        g_string_append_printf(text, ": it was not measured in %s (pid %" PRId64 "), because %s", missed->program,
                               missed->pid, metric_missed_because(metric, missed));
    else if (!view_can_show(view, metric) && metric_recorded(metric, profile_whole(view->profile)))
        g_string_append_printf(text, ": it is not known %s",
                               !view_is_filtered(view) ? "in this stretch"
                               : view->profile->uncut  ? "for what passes the filters in this stretch"
                                                       : "for what passes the filters");
    else if (!metric_recorded(metric, view->profile))
        g_string_append_printf(text, ": %s", metric_recording_advice(metric));
    else if (view->options.threads || view->options.focus || view->options.ignore)
        g_string_append(text, " passes the filters");
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (int i = 0; i < METRICS; i++)
        if (samples_total(view, &metrics[i]) && (i != METRIC_WALL || metric_recorded(&metrics[i], view->profile)))
            g_ptr_array_add(others, (void *)metrics[i].name);
    g_autofree char *list = words_list(others, METRICS);
    if (others->len)
        g_string_append_printf(text, "; --metric has data for %s", list);
    else
        g_string_append(text, "; no other metric has any");
    return g_string_free(text, FALSE);
}
