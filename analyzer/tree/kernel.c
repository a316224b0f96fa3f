#include "analyzer/tree/kernel.h"

#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/words.h"
#include "common/ledger_folder.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, FORKED_WITHOUT_EXEC = 0x40 /* PF_FORKNOEXEC */ };

/* As proc(5) numbers them. */
enum { STAT_PPID = 4, STAT_FLAGS = 9, STAT_MINOR = 10, STAT_MAJOR = 12, STAT_START = 22, STAT_STACK = 28 };

static bool read_stat(int pid, struct counters *counters) {
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *line = NULL;
    char *at = g_file_get_contents(path, &line, NULL, NULL) ? strrchr(line, ')') : NULL;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    uint64_t fields[STAT_STACK + 1];
    at += strlen(") S");
    for (int i = STAT_PPID; i <= STAT_STACK; i++)
        fields[i] = strtoull(at, &at, 10);
    *counters = (struct counters){.ppid = (int)fields[STAT_PPID],
                                  .is_fork = fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC,
                                  .start_ticks = fields[STAT_START],
                                  .stack = fields[STAT_STACK],
                                  .faults = (int64_t)(fields[STAT_MINOR] + fields[STAT_MAJOR])};
    return true;
}

static bool read_status(int pid, int tid, struct counters *counters) {
    g_autofree char *status = proc_read(pid, tid, "status", NULL);
    counters->tid = tid;
    counters->inner_pid = (int)proc_status_number(status, "NStgid", 10) ?: pid;
    counters->rss_bytes = (int64_t)proc_status_number(status, "VmRSS", 10) * KIB;
    counters->peak_bytes = (int64_t)proc_status_number(status, "VmHWM", 10) * KIB;
    counters->anonymous_bytes = (int64_t)proc_status_number(status, "RssAnon", 10) * KIB;
    return proc_status_number(status, "VmSize", 10);
}

bool counters_read(int pid, struct counters *counters) {
    if (!read_stat(pid, counters))
        return false;
    if (read_status(pid, pid, counters))
        return true;
    g_autoptr(GArray) tids = proc_list_threads(pid); /* the first may have ended alone */
    ARRAY_EACH (const int, tids, tid)
        if (*tid != pid && read_status(pid, *tid, counters))
            return true;
    return false;
}

int64_t counters_faulted_bytes(const struct counters *before, const struct counters *now) {
    return MAX(now->faults - before->faults, 0) * sysconf(_SC_PAGESIZE);
}

/* Every new page takes a fault, but for huge ones, which show in the resident size or its peak. */
int64_t counters_top_bytes(const struct counters *before, const struct counters *now) {
    if (now->peak_bytes > before->peak_bytes)
        return now->peak_bytes;
    return MAX(MIN(before->rss_bytes + counters_faulted_bytes(before, now), now->peak_bytes), now->rss_bytes);
}

void file_pages_init(struct file_pages *files) {
    *files = (struct file_pages){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), 0};
}

void file_pages_deinit(struct file_pages *files) {
    g_hash_table_unref(files->resident);
}

/* An entry of smaps. */
struct mapping {
    char head[PATH_MAX]; /* "PERMISSIONS OFFSET DEVICE INODE PATH" */
    int64_t rss_bytes, pss_bytes, own_bytes, anonymous_bytes;
};

struct sums {
    struct pages *pages;
    struct file_pages *files;
    bool follows_library; /* the last mapping was its data, so the next may be its bss */
    int64_t library_bytes;
    struct {
        int64_t rss_bytes, pss_bytes, own_bytes;
    } constants; /* the read-only parts of files, where unwind tables lie */
};

static bool is_library(const char *path) {
    return g_str_has_prefix(words_base_name(path), "libprof.so") || g_str_has_prefix(path, "/memfd:libprof");
}

static bool is_ledger(const char *path) {
    static GRegex *name;
    name = name
               ?: g_regex_new("/\\d+(-[0-9a-f]{32}\\" LEDGER_SUFFIX "|\\" LEDGER_EXEC_SUFFIX ")( \\(deleted\\))?$",
                              G_REGEX_RAW, 0, NULL);
    return g_regex_match(name, path, 0, NULL);
}

/* The arena is wiped on fork, and has no huge pages or no reservation; see preload/sys/arena.c. Programs wipe only a
 * page or so of random state. */
static bool is_arena(const char *flags) {
    return strstr(flags, " wf") && (strstr(flags, " nh") || strstr(flags, " nr"));
}

static void add_file(struct file_pages *files, const struct mapping *mapping, int64_t pss_bytes) {
    int64_t known_bytes = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(files->resident, mapping->head));
    int64_t bytes = MAX(mapping->rss_bytes - mapping->anonymous_bytes, known_bytes);
    g_hash_table_insert(files->resident, g_strdup(mapping->head), GSIZE_TO_POINTER(bytes));
    files->outside_bytes += bytes - known_bytes - pss_bytes;
}

static void add_mapping(struct sums *sums, const struct mapping *mapping, const char *flags) {
    struct pages *pages = sums->pages;
    const char *path = mapping->head + strcspn(mapping->head, "/[");
    bool is_shared = mapping->head[3] == 's', is_of_library = is_library(path);
    bool is_ours = *path ? is_of_library || (is_shared && is_ledger(path)) : sums->follows_library || is_arena(flags);
    /* The bss is cut in two where its wiped part begins. */
    sums->follows_library =
        is_of_library ? mapping->head[1] == 'w' : sums->follows_library && !*path && !strstr(flags, " wf");
    sums->library_bytes += is_of_library ? mapping->rss_bytes : 0;
    if (is_ours) {
        pages->profiler_bytes += mapping->rss_bytes;
        return;
    }
    pages->pss_bytes += mapping->pss_bytes;
    pages->own_bytes += mapping->own_bytes;
    pages->shared_bytes += mapping->rss_bytes - mapping->own_bytes;
    pages->anonymous_bytes += mapping->anonymous_bytes;
    pages->shared_anonymous_bytes += MIN(mapping->rss_bytes - mapping->own_bytes, mapping->anonymous_bytes);
    if (*path != '/' || !mapping->rss_bytes)
        return;
    int64_t file_pss_bytes = MAX(mapping->pss_bytes - mapping->anonymous_bytes, 0);
    pages->file_pss_bytes += file_pss_bytes;
    if (!is_shared)
        add_file(sums->files, mapping, file_pss_bytes);
    if (g_str_has_prefix(mapping->head, "r--p") && !mapping->anonymous_bytes) {
        sums->constants.rss_bytes += mapping->rss_bytes;
        sums->constants.pss_bytes += mapping->pss_bytes;
        sums->constants.own_bytes += mapping->own_bytes;
    }
}

/* The library counts the pages of unwind tables that it has brought in. They are shared as their neighbours are. */
static void take_out_unwind_tables(const struct sums *sums, int64_t code_bytes) {
    struct pages *pages = sums->pages;
    int64_t bytes = CLAMP(code_bytes - sums->library_bytes, 0, sums->constants.rss_bytes);
    if (!bytes)
        return;
    double part = (double)bytes / (double)sums->constants.rss_bytes;
    int64_t pss_bytes = (int64_t)(part * (double)sums->constants.pss_bytes);
    int64_t own_bytes = (int64_t)(part * (double)sums->constants.own_bytes);
    pages->pss_bytes -= pss_bytes;
    pages->file_pss_bytes -= pss_bytes;
    pages->own_bytes -= own_bytes;
    pages->shared_bytes = MAX(pages->shared_bytes - (bytes - own_bytes), 0);
    pages->profiler_bytes += bytes;
}

static void add_size(const char *line, const char *key, int64_t *bytes) {
    if (g_str_has_prefix(line, key))
        *bytes += strtoll(line + strlen(key), NULL, 10) * KIB;
}

/* smaps comes in pieces, and a mapping that has grown between two of them is listed again. */
static bool is_listed_again(const char *line, uint64_t *last_end) {
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    bool overlaps = start < *last_end;
    *last_end = strtoull(rest + 1, NULL, 16);
    return overlaps;
}

void pages_parse(char *text, int64_t code_bytes, struct pages *pages, struct file_pages *files) {
    uint64_t last_end = 0;
    bool is_repeat = false;
    *pages = (struct pages){0};
    struct sums sums = {.pages = pages, .files = files};
    struct mapping mapping = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!g_ascii_isupper(*line)) {
            is_repeat = is_listed_again(line, &last_end);
            g_strlcpy(mapping.head, line + MIN(strcspn(line, " ") + 1, strlen(line)), sizeof(mapping.head));
            mapping.rss_bytes = mapping.pss_bytes = mapping.own_bytes = mapping.anonymous_bytes = 0;
        }
        add_size(line, "Rss:", &mapping.rss_bytes);
        add_size(line, "Pss:", &mapping.pss_bytes);
        add_size(line, "Private_Clean:", &mapping.own_bytes);
        add_size(line, "Private_Dirty:", &mapping.own_bytes);
        add_size(line, "Anonymous:", &mapping.anonymous_bytes);
        if (g_str_has_prefix(line, "VmFlags:") && !is_repeat)
            add_mapping(&sums, &mapping, line);
    }
    take_out_unwind_tables(&sums, code_bytes);
}

bool pages_read(int pid, int tid, int64_t code_bytes, struct pages *pages, struct file_pages *files) {
    g_autofree char *text = proc_read(pid, tid, "smaps", NULL);
    if (!text || !*text)
        return false;
    pages_parse(text, code_bytes, pages, files);
    return true;
}
