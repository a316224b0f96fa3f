#include "analyzer/attach/room.h"

#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/quantity.h"

#include <string.h>

enum { BYTES_PER_BLOCK = 75, KIB = 1024 };

/* The names of cgroup v1's files, and of v2's. */
static const struct version {
    const char *mark, *root, *limit, *usage, *cache;
} versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
};

/* 0 if there is none, as for "max". */
static uint64_t read_number(const char *folder, const char *name, const char *key) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
    return found ? g_ascii_strtoull(found + strlen(key), NULL, 10) : 0;
}

struct need {
    uint64_t bytes;
    uint64_t written_bytes; /* more, if the program writes every page while the copy lives */
};

/* The kernel kills the copy first, unless the group asks for all its processes to be killed together. */
static bool check_group(const struct version *version, const char *folder, struct need need, GError **error) {
    uint64_t limit = read_number(folder, version->limit, "");
    uint64_t usage = read_number(folder, version->usage, "");
    usage -= MIN(read_number(folder, "memory.stat", version->cache), usage);
    need.bytes += read_number(folder, "memory.oom.group", "") ? need.written_bytes : 0;
    return !limit || usage + need.bytes <= limit ||
           error_set(error, "a scan may take %s, and its cgroup has %s left; raise %s/%s", BYTES_TEXT(need.bytes),
                     BYTES_TEXT(limit - MIN(usage, limit)), folder, version->limit);
}

bool room_check(int pid, const struct snapshot *snapshot, GError **error) {
    g_autofree char *status = proc_read(pid, pid, "status", NULL);
    g_autofree char *groups = proc_read(pid, pid, "cgroup", NULL);
    uint32_t blocks = 0;
    LEDGER_EACH (&snapshot->view, RECORD_SITE, const struct ledger_site, site)
        blocks += site->live_count;
    struct need need = {(uint64_t)MAX((int32_t)blocks, 0) * BYTES_PER_BLOCK +
                            proc_status_number(status, "VmPTE", 10) * KIB,
                        proc_status_number(status, "RssAnon", 10) * KIB};
    uint64_t available = read_number("/proc", "meminfo", "MemAvailable:") * KIB;
    if (available && need.bytes > available)
        return error_set(error, "a scan takes %s, and the machine has %s left; free some memory",
                         BYTES_TEXT(need.bytes), BYTES_TEXT(available));
    const struct version *version = groups && strstr(groups, versions->mark) ? versions : versions + 1;
    const char *line = groups ? strstr(groups, version->mark) : NULL;
    const char *group = line ? line + strlen(version->mark) : "";
    g_autofree char *folder = g_strdup_printf("%s%.*s", version->root, (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(version->root); *strrchr(folder, '/') = '\0')
        if (!check_group(version, folder, need, error))
            return false;
    return true;
}
