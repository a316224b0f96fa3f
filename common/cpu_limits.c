#include "common/cpu_limits.h"

#include "common/files.h"
#include "common/task.h"
#include "common/text.h"

#include <string.h>

enum { LEAST_RUNQUEUE_NS = 20000000, PATH_BYTES = 512 };

/* From a list such as "0-3,8". A thread's mask may name CPUs that the machine does not have now. */
static uint32_t count_online(char *buffer, size_t capacity) {
    uint64_t count = 0;
    if (files_read("/sys/devices/system/cpu/online", buffer, capacity) <= 0)
        return UINT32_MAX;
    for (const char *cursor = buffer; cursor; cursor = *cursor == ',' ? cursor + 1 : NULL) {
        uint64_t first = text_read_number(&cursor, 10);
        bool is_range = *cursor == '-' && cursor++;
        count += is_range ? text_read_number(&cursor, 10) - first + 1 : 1;
    }
    return (uint32_t)count;
}

void cpu_limits_read_thread(int pid, struct ledger_thread *thread) {
    static const char key[] = "\nCpus_allowed:\t";
    char status[1024]; /* for 3,500 CPUs; more would take a further page of each thread's stack */
    if (thread->runqueue_ns < LEAST_RUNQUEUE_NS ||
        task_read_lines(pid, thread->tid, "/status", (const char *[]){key, NULL}, status, sizeof(status)) <= 0)
        return;
    const char *cursor = strstr(status, key);
    uint32_t cpus = 0;
    for (cursor = cursor ? cursor + strlen(key) : NULL; cursor; cursor = *cursor == ',' ? cursor + 1 : NULL)
        cpus += (uint32_t)__builtin_popcountll(text_read_number(&cursor, 16));
    uint32_t online = count_online(status, sizeof(status));
    thread->cpus = cpus < online ? cpus : online;
}

static const char *read_in(struct text folder, const char *name, char *buffer, size_t capacity) {
    size_t length = folder.length;
    text_add(&folder, name);
    bool is_read = !folder.cut && files_read(folder.bytes, buffer, capacity) > 0;
    folder.bytes[length] = '\0';
    return is_read ? buffer : "";
}

/* 0 for "max" and "-1", which are no limit. */
static uint64_t number_after(const char *text, const char *key) {
    const char *cursor = strstr(text, key);
    if (!cursor)
        return 0;
    cursor += strlen(key);
    return text_read_number(&cursor, 10);
}

static struct ledger_quota read_group(struct text folder, bool is_unified) {
    char bytes[512];
    const char *limit = read_in(folder, is_unified ? "/cpu.max" : "/cpu.cfs_quota_us", bytes, sizeof(bytes));
    struct ledger_quota quota = {.quota_us = number_after(limit, ""), .period_us = number_after(limit, " ")};
    if (!quota.quota_us)
        return quota;
    if (!is_unified)
        quota.period_us = number_after(read_in(folder, "/cpu.cfs_period_us", bytes, sizeof(bytes)), "");
    const char *figures = read_in(folder, "/cpu.stat", bytes, sizeof(bytes));
    quota.periods = number_after(figures, "nr_periods ");
    quota.throttled_periods = number_after(figures, "nr_throttled ");
    return quota;
}

static uint64_t throttled_per_million(struct ledger_quota quota) {
    return quota.throttled_periods * 1000000 / (quota.periods ?: 1);
}

/* Any group above the process may throttle it: this is the one that did so most often, or else the nearest that has a
 * quota. A container often sees its own group as the root, whatever /proc calls it. */
static struct ledger_quota find_quota(int pid, int tid) {
    char groups[2048];
    char path[PATH_BYTES];
    if (task_read_lines(pid, tid, "/cgroup", (const char *[]){":cpu:", ":cpu,", "\n0::", NULL}, groups,
                        sizeof(groups)) <= 0)
        return (struct ledger_quota){0};
    const char *old = strstr(groups, ":cpu:") ?: strstr(groups, ":cpu,");
    const char *group = strchr(old ?: strstr(groups, "0::") ?: "", '/') ?: "";
    struct text folder = TEXT_OVER(path);
    text_add(&folder, old ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    size_t root_length = folder.length;
    text_add_bytes(&folder, group, strcspn(group, "\n"));
    struct ledger_quota worst = {0};
    for (;; folder.length = (size_t)(strrchr(path, '/') - path), path[folder.length] = '\0') {
        struct ledger_quota quota = read_group(folder, !old);
        if (!worst.quota_us || throttled_per_million(quota) > throttled_per_million(worst))
            worst = quota;
        if (folder.length <= root_length)
            return worst;
    }
}

void cpu_limits_read_quota(const struct ledger_view *view, int pid) {
    int tid = 0;
    bool is_wanted = false;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, thread) {
        is_wanted |= thread->cpus;
        tid = thread->end_ns ? tid : thread->tid;
    }
    if (is_wanted)
        view->header->quota = find_quota(pid, tid ?: view->header->pid);
}
