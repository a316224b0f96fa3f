#include "analyzer/base/proc.h"

#include "analyzer/base/array.h"
#include "common/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

char *proc_read(int pid, int tid, const char *name, size_t *size) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

/* From its first tab on. */
static const char *find_value(const char *status, const char *key) {
    g_autofree char *start = g_strdup_printf("\n%s:\t", key);
    const char *line = status ? strstr(status, start) : NULL;
    return line ? line + strlen(start) - 1 : NULL;
}

uint64_t proc_status_number(const char *status, const char *key, int base) {
    const char *value = find_value(status, key);
    return value ? strtoull(memrchr(value, '\t', strcspn(value, "\n")), NULL, base) : 0;
}

long proc_status_user(const char *status) {
    const char *real = find_value(status, "Uid");
    return real ? strtol(real + 1 + strcspn(real + 1, "\t"), NULL, 10) : -1;
}

GArray *proc_status_ids(const char *status, const char *key) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(unsigned));
    for (char *at = (char *)find_value(status, key); at && g_ascii_isdigit(at[strspn(at, " \t")]);)
        g_array_append_vals(ids, &(unsigned){(unsigned)strtoul(at, &at, 10)}, 1);
    return ids;
}

char proc_status_state(const char *status) {
    return (find_value(status, "State") ?: "\tX")[1];
}

bool proc_status_is_io_worker(const char *status) {
    return status && g_str_has_prefix(status, "Name:\tiou-");
}

static void clear_mapping(void *mapping) {
    g_free(((struct proc_mapping *)mapping)->path);
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
GArray *proc_read_maps(int pid, int tid) {
    g_autofree char *text = proc_read(pid, tid, "maps", NULL);
    if (!text)
        return NULL;
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct proc_mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct proc_mapping mapping;
        unsigned major, minor;
        int path_at = 0;
        // NOLINTNEXTLINE(cert-err34-c): the kernel's numbers are in range
        if (sscanf(line, "%lx-%lx %4s %*x %x:%x %lu %n", &mapping.start, &mapping.end, mapping.permissions, &major,
                   &minor, &mapping.inode, &path_at) != 6)
            continue;
        mapping.device = makedev(major, minor);
        mapping.path = g_strdup(line + path_at);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

bool proc_maps_file(int pid, const char *name) {
    g_autoptr(GArray) maps = proc_read_maps(pid, pid);
    if (!maps)
        return false;
    ARRAY_EACH (const struct proc_mapping, maps, mapping)
        if (strstr(mapping->path, name))
            return true;
    return !maps->len;
}

static char *read_namespace(int pid, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, name);
    return g_file_read_link(path, NULL);
}

/* The file describes the namespace of the process's children. One that has made them another has its parent's. */
static int64_t read_clock_offset_ns(int pid) {
    g_autofree char *own = read_namespace(pid, "time"), *children = read_namespace(pid, "time_for_children");
    if (own && children && strcmp(own, children) != 0) {
        g_autofree char *status = proc_read(pid, pid, "status", NULL);
        return read_clock_offset_ns((int)proc_status_number(status, "PPid", 10));
    }
    g_autofree char *path = g_strdup_printf("/proc/%d/timens_offsets", pid), *text = NULL;
    char *at = g_file_get_contents(path, &text, NULL, NULL) ? strchr(text, ' ') : NULL; /* "monotonic S NS" */
    int64_t seconds = at ? strtoll(at, &at, 10) : 0;
    return at ? seconds * (int64_t)SECOND_NS + strtoll(at, NULL, 10) : 0;
}

int64_t proc_clock_offset_ns(int pid) {
    int64_t offset_ns = read_clock_offset_ns(pid);
    g_autofree char *status = proc_read(pid, pid, "status", NULL);
    return strchr("ZX", proc_status_state(status)) ? 0 : offset_ns - read_clock_offset_ns(getpid());
}

GArray *proc_list_threads(int pid) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(int));
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_array_append_vals(tids, &(int){(int)strtol(name, NULL, 10)}, 1);
    return tids;
}
