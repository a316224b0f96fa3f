#include "analyzer/profile/profile.h"

#include "analyzer/base/map.h"
#include "analyzer/base/words.h"
#include "analyzer/names/names.h"

#include <inttypes.h>
#include <string.h>

const struct kind_info kinds[KINDS] = {SCHEMA_WAITS(SCHEMA_TEXT){"other", "waited"}};

struct module_entry {
    struct module module;
    UT_hash_handle hh;
};

struct profile *profile_create(struct names *names) {
    struct profile *profile = g_new0(struct profile, 1);
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    profile->partners = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    profile->warnings = g_ptr_array_new_with_free_func(g_free);
    profile->unprofiled = g_array_new(FALSE, FALSE, sizeof(struct unprofiled));
    profile->names = names;
    profile->interpreters = g_hash_table_new(NULL, NULL);
    profile->process_by_id = g_hash_table_new(NULL, NULL);
    return profile;
}

void profile_destroy(struct profile *profile) {
    if (!profile)
        return;
    g_ptr_array_unref(profile->processes);
    g_ptr_array_unref(profile->partners);
    g_ptr_array_unref(profile->warnings);
    g_array_unref(profile->unprofiled);
    MAP_DESTROY(profile->modules, g_free);
    g_hash_table_unref(profile->process_by_id);
    g_hash_table_unref(profile->interpreters);
    profile_destroy(profile->uncut);
    if (!profile->is_copy)
        names_destroy(profile->names);
    g_free(profile);
}

static bool has_saved_names(const struct process *process) {
    for (size_t i = 0; i < process->frame_count; i++)
        if (process->frames[i].saved_names)
            return true;
    return false;
}

static bool supersedes(const struct process *process, const struct process *old) {
    if (process->duration_ns != old->duration_ns)
        return process->duration_ns > old->duration_ns;
    return has_saved_names(process) && !has_saved_names(old);
}

void profile_add_process(struct profile *profile, struct process *process) {
    struct process *old = g_hash_table_lookup(profile->process_by_id, process->id);
    if (old && !supersedes(process, old)) {
        process_destroy(process);
        return;
    }
    if (old)
        g_ptr_array_remove_fast(profile->processes, old);
    g_ptr_array_add(profile->processes, process);
    g_hash_table_insert(profile->process_by_id, (void *)process->id, process);
}

void profile_remove_process(struct profile *profile, unsigned index) {
    const struct process *process = profile->processes->pdata[index];
    g_hash_table_remove(profile->process_by_id, process->id);
    g_ptr_array_remove_index(profile->processes, index);
}

GPtrArray *profile_take_processes(struct profile *profile) {
    GPtrArray *processes = profile->processes;
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    g_hash_table_remove_all(profile->process_by_id);
    g_ptr_array_set_size(profile->partners, 0);
    g_ptr_array_set_size(profile->warnings, 0);
    g_clear_pointer(&profile->uncut, profile_destroy);
    memset(profile->column_sums, 0, sizeof(profile->column_sums));
    return processes;
}

void profile_set_aside(struct profile *profile, unsigned index) {
    struct process *process = g_ptr_array_steal_index(profile->processes, index);
    g_hash_table_remove(profile->process_by_id, process->id);
    g_ptr_array_add(profile->partners, process);
}

static int compare_starts(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return quantity_descending(b->start_unix_ns, a->start_unix_ns) ?: strcmp(a->id, b->id);
}

void profile_sort(struct profile *profile) {
    g_ptr_array_sort(profile->processes, compare_starts);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* by run */
    PROCESSES_EACH (profile, process) {
        const struct process *first = g_hash_table_lookup(firsts, process->run);
        if (first)
            process->offset_ns = CLAMP(process->start_monotonic_ns - first->start_monotonic_ns, 0, PROFILE_MAX_TIME_NS);
        else
            g_hash_table_insert(firsts, (void *)process->run, process);
    }
}

const struct module *profile_intern_module(struct profile *profile, const struct module *module) {
    struct module_entry *kept;
    HASH_FIND(hh, profile->modules, module, sizeof(*module), kept);
    if (!kept) {
        kept = g_new0(struct module_entry, 1);
        kept->module = *module;
        HASH_ADD(hh, profile->modules, module, sizeof(*module), kept);
    }
    return &kept->module;
}

void profile_warn(struct profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(profile->warnings, words_printable(warning));
}

size_t profile_count_runs(const struct profile *profile) {
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        g_hash_table_add(runs, (void *)process->run);
    return g_hash_table_size(runs);
}

int64_t profile_sample_bytes(const struct profile *profile) {
    int64_t sample_bytes = 0;
    PROCESSES_EACH (profile, process)
        if (process_has_event(process, "heap"))
            sample_bytes = MAX(sample_bytes, process->settings.sample_bytes);
    return sample_bytes;
}

int64_t profile_span_ns(const struct profile *profile) {
    int64_t span_ns = 0;
    PROCESSES_EACH (profile, process)
        span_ns = MAX(span_ns, process_span_ns(process));
    return span_ns;
}

bool profile_time_matters(const struct profile *profile, int64_t time_ns, int least_per_mille) {
    return time_ns >= MAX(profile_span_ns(profile) / 1000 * least_per_mille, 1000000);
}

void process_destroy(struct process *process) {
    for (size_t i = 0; i < process->thread_count; i++) {
        g_free(process->threads[i].holds);
        for (int kind = 0; kind < DISTRIBUTIONS; kind++)
            histogram_deinit(&process->threads[i].histograms[kind]);
    }
    for (size_t i = 0; i < process->lock_count; i++) {
        histogram_deinit(&process->locks[i].wait);
        histogram_deinit(&process->locks[i].hold);
    }
    for (int table = 0; table < TABLES; table++)
        g_free(process->tables[table].rows);
    for (size_t i = 0; i < process->point_count; i++)
        g_array_unref(process->points[i].shares);
    g_free(process->points);
    g_array_unref(process->slices);
    ARRAY_EACH (struct period, process->periods, period)
        g_array_unref(period->rows);
    g_array_unref(process->periods);
    ARRAY_EACH (struct nest, process->nests, nest)
        g_array_unref(nest->locks);
    g_array_unref(process->nests);
    ARRAY_EACH (struct census, process->censuses, census)
        for (int kind = 0; kind < SHARE_KINDS; kind++)
            g_array_unref(census->shares[kind]);
    g_array_unref(process->censuses);
    g_array_unref(process->retainers);
    g_clear_pointer(&process->cycles, g_ptr_array_unref);
    g_free(process->settings.events);
    g_free(process->losses);
    g_free(process->unprofiled);
    g_clear_pointer(&process->unfolded, g_hash_table_unref);
    g_free(process->modules);
    g_free(process->frames);
    g_free(process->stacks);
    g_free(process->threads);
    g_free(process->locks);
    g_free(process->counters);
    g_free(process->folder);
    json_decref(process->source);
    free(process->source_text);
    g_free(process);
}

bool process_has_event(const struct process *process, const char *event) {
    return g_strv_contains(process->settings.events, event);
}

bool process_died_unseen(const struct process *process) {
    return strcmp(process->ending.kind, "unknown") == 0;
}

const char *process_leak_scan_failure(const struct process *process) {
    static const char *const reasons[][2] = {SCHEMA_SCANS(SCHEMA_TEXT)};
    if (!process_has_event(process, "leaks"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strcmp(process->leak_scan, reasons[i][0]) == 0)
            return reasons[i][1];
    return "its profile does not say that a scan was made";
}

const char *unprofiled_reason(const struct unprofiled *unprofiled) {
    static const char *const reasons[][2] = {SCHEMA_UNPROFILED(SCHEMA_TEXT)};
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strcmp(unprofiled->cause, reasons[i][0]) == 0)
            return reasons[i][1];
    return "libprof could not be loaded into it";
}

/* glibc has sigabbrev_np only from 2.32 on. The numbers are the same on x86-64 and aarch64. */
static const char *signal_name(int64_t number) {
    static const char *const names[] = {NULL,     "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",
                                        "FPE",    "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM",
                                        "STKFLT", "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",
                                        "XCPU",   "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
    return (uint64_t)number < G_N_ELEMENTS(names) ? names[number] : NULL;
}

const char *process_ending_text(const struct process *process) {
    const char *kind = process->ending.kind;
    g_autofree char *text = NULL;
    if (strcmp(kind, "exit") == 0) {
        text = g_strdup_printf("exited with status %" PRId64, process->ending.status);
    } else if (strcmp(kind, "signal") == 0) {
        const char *name = signal_name(process->ending.signal);
        text = name ? g_strconcat("killed by SIG", name, NULL)
                    : g_strdup_printf("killed by signal %" PRId64, process->ending.signal);
    } else if (strcmp(kind, "exec") == 0) {
        return "replaced by exec";
    } else {
        return strcmp(kind, "running") == 0 ? "still running" : "died unseen";
    }
    return words_intern_exact(text);
}
