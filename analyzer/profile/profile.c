#include "analyzer/profile/profile.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/base/words.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

const struct kind_info kinds[KINDS] = {SCHEMA_WAITS(SCHEMA_TEXT){"other", "waited"}};

const struct process *profile_find_process(const struct profile *profile, const struct process *like) {
    return g_hash_table_lookup(profile->process_by_id, like->id);
}

size_t profile_count_runs(const struct profile *profile) {
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        g_hash_table_add(runs, (void *)process->run);
    return g_hash_table_size(runs);
}

enum question profile_question(const struct profile *profile) {
    enum question question = QUESTIONS;
    PROCESSES_EACH (profile, process)
        question =
            question == QUESTIONS || question == process->settings.question ? process->settings.question : QUESTION_ANY;
    return question == QUESTIONS ? QUESTION_ANY : question;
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
    return time_ns >= MAX(profile_span_ns(profile) / 1000 * least_per_mille, TIME_MATTERS_LEAST_NS);
}

bool profile_has_event(const struct profile *profile, const char *event) {
    PROCESSES_EACH (profile, process)
        if (process_has_event(process, event))
            return true;
    return false;
}

bool process_has_event(const struct process *process, const char *event) {
    return g_strv_contains(process->settings.events, event);
}

bool process_died_unseen(const struct process *process) {
    return strcmp(process->ending.kind, "unknown") == 0;
}

bool process_has_failed(const struct process *process) {
    int64_t number = process->ending.signal;
    if (strcmp(process->ending.kind, "signal") == 0)
        return number != SIGINT && number != SIGTERM && number != SIGHUP;
    return strcmp(process->ending.kind, "exit") == 0 ? process->ending.status != 0 : process_died_unseen(process);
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

bool process_has_every_wait(const struct process *process) {
    return process_has_event(process, "blocking") && process_has_event(process, "locks") &&
           !process->settings.min_wait_ns && !process->settings.max_wait_ns && !process_has_window(process) &&
           !process->paused_ns;
}

bool process_is_sampled_sleep(const struct process *process, const struct row *row) {
    const struct rows *wall = &process->tables[TABLE_OFF_CPU];
    return (uintptr_t)row - (uintptr_t)wall->rows < wall->count * sizeof(*row) && row->wall.samples;
}

bool process_was_interrupted(const struct process *process) {
    if (process->to_ns < process->duration_ns)
        return false;
    return strcmp(process->ending.kind, "exit") != 0 && strcmp(process->ending.kind, "exec") != 0;
}

bool thread_can_time_out(const struct thread *thread) {
    const char *call = process_wrapped_call(thread->process, thread->waiting.stack) ?: "";
    return thread->waiting.timed || strstr(call, "timed") || strstr(call, "_clock");
}

bool thread_has_stood_still(const struct thread *thread) {

    /* The clock of a process that died unseen stops at its last sign of life, which a hang is. */
    return thread->waiting.kind != KIND_RUNNING && !thread->ended && !thread_can_time_out(thread) &&
           process_was_interrupted(thread->process) &&
           (thread_waiting_ns(thread) >= HANG_LEAST_WAIT_NS || process_died_unseen(thread->process));
}
