#include "analyzer/derive/children.h"

#include "analyzer/derive/peaks.h"

#include <string.h>

enum {
    MIB = 1 << 20,
    FAULTS_AFTER_READING = 64, /* as a process writes its profile and ends */
};

/* A sanitizer's leak check runs in a child that shares the process's memory. Its faults cannot be told from those of
 * other children that left no profile, so of such a process's children only a large one shows, by its size. */
static double count_tracer_faults(const struct profile *profile, const struct process *parent) {
    if (!parent->usage.has_sanitizer || strcmp(parent->ending.kind, "exec") == 0)
        return 0;
    double faults = (double)parent->usage.child_faults;
    PROCESSES_EACH (profile, child)
        if (child->ppid == parent->pid && child->run == parent->run && strcmp(child->ending.kind, "exec") != 0)
            faults -= (double)child->usage.faults + (double)child->usage.child_faults;
    return MAX(faults, 0);
}

/* The kernel's figures pass through exec, and those of a child, with its own children's, go to whoever reaps it. So the
 * first process's children must have had just the page faults of all the others. */
int64_t children_unseen_bytes(const struct profile *profile) {
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* by run */
    double unseen_bytes = 0, slack_bytes = MIB, child_rss_bytes = 0, seen_rss_bytes = 0;
    PROCESSES_EACH (profile, process) {
        if (!process->usage.page_bytes) /* it was killed, or is running */
            return 0;
        double page_bytes = (double)process->usage.page_bytes;
        slack_bytes += FAULTS_AFTER_READING * page_bytes;
        unseen_bytes -= count_tracer_faults(profile, process) * page_bytes;
        seen_rss_bytes = MAX(seen_rss_bytes, (double)process->usage.rss_bytes);
        if (!g_hash_table_contains(firsts, process->run))
            g_hash_table_insert(firsts, (void *)process->run, process);
        if (strcmp(process->ending.kind, "exec") == 0)
            continue;
        if (process->pid != ((const struct process *)g_hash_table_lookup(firsts, process->run))->pid) {
            unseen_bytes -= (double)process->usage.faults * page_bytes;
        } else {
            unseen_bytes += (double)process->usage.child_faults * page_bytes;
            child_rss_bytes = MAX(child_rss_bytes, (double)process->usage.child_rss_bytes);
        }
    }
    /* A huge page takes one fault, and among many processes the slack is large. */
    unseen_bytes = unseen_bytes > slack_bytes ? unseen_bytes : 0;
    if (child_rss_bytes > 1.25 * seen_rss_bytes + 2 * MIB)
        unseen_bytes = MAX(unseen_bytes, child_rss_bytes);
    return (int64_t)MIN(unseen_bytes, 0x1p62);
}

static void credit_killed(const struct profile *profile, const char *run) {
    struct process *killed = NULL;
    int64_t reaped_bytes = 0, seen_bytes = 0;
    PROCESSES_EACH (profile, process) {
        if (process->run != run)
            continue;
        reaped_bytes = MAX(reaped_bytes, process->usage.child_rss_bytes);
        seen_bytes = MAX(seen_bytes, process->usage.rss_bytes);
        if (!process->usage.page_bytes && strcmp(process->ending.kind, "running") != 0 &&
            (!killed || process->peaks.resident_bytes > killed->peaks.resident_bytes))
            killed = process;
    }
    /* The kernel's figure for a process may grow a little after its own reading. */
    if (!killed || reaped_bytes - MIB <= seen_bytes)
        return;
    int64_t own_bytes = killed->point_count ? killed->points[killed->point_count - 1].profiler_bytes : 0;
    peaks_raise_resident(killed, MIN(reaped_bytes, INT64_C(1) << 50) - own_bytes);
}

void children_credit_killed(const struct profile *profile) {
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        if (process->usage.child_rss_bytes && g_hash_table_add(runs, (void *)process->run))
            credit_killed(profile, process->run);
}
