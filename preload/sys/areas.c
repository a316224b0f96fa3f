#include "preload/sys/areas.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/private_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>

/* Linux 6.11's PROCMAP_QUERY, which older headers lack. */
struct area_query {
    uint64_t size, query_flags, address, start, end, flags, page_bytes, offset, inode;
    uint32_t device_major, device_minor, name_bytes, build_id_bytes;
    uint64_t name, build_id;
};
#define QUERY_AREA _IOWR('f', 17, struct area_query)
enum { QUERY_READABLE = 1, QUERY_WRITABLE = 2, QUERY_EXECUTABLE = 4, QUERY_SHARED = 8, QUERY_OR_NEXT = 16 };

static bool is_device(const char *name) {
    return *name == '[' || !strncmp(name, "/dev/", strlen("/dev/")) || !strncmp(name, "/sys/", strlen("/sys/")) ||
           !strncmp(name, "/dmabuf", strlen("/dmabuf"));
}

static enum area_backing backing_of(const char *name) {
    static const char *const in_memory[] = {"/SYSV", "/memfd:", "/dev/shm/", "/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(in_memory); i++)
        if (strncmp(name, in_memory[i], strlen(in_memory[i])) == 0)
            return AREA_MEMORY_FILE;
    if (!*name || strncmp(name, "[anon", strlen("[anon")) == 0)
        return AREA_ANONYMOUS;
    return strcmp(name, "[heap]") == 0 ? AREA_BREAK : strcmp(name, "[stack]") == 0 ? AREA_FIRST_STACK : AREA_FILE;
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static struct area read_area(const char *line) {
    const char *name = line + strcspn(line, "/[");
    struct area area = {.backing = backing_of(name)};
    area.is_device = area.backing == AREA_FILE && is_device(name);
    area.range.start = text_read_number(&line, 16);
    line++;
    area.range.end = text_read_number(&line, 16);
    area.writable = line[2] == 'w';
    area.readable = line[1] == 'r' || area.writable;
    area.executable = line[3] == 'x';
    area.shared = line[4] == 's';
    const char *device = strstr(line, " 00:");
    if (device && device < name) {
        device += strlen(" 00:");
        area.unnamed_device = (uint32_t)text_read_number(&device, 16);
    }
    return area;
}

struct visitor {
    bool (*visit)(const struct area *area, void *context);
    void *context;
    uintptr_t address;
};

/* Returns -ESRCH if there are none. */
static int read_lines(long fd, const struct visitor *visitor) {
    char buffer[4096] = {0};
    char line[112] = {0};
    size_t line_length = 0;
    long length;
    while ((length = SYS(read, fd, buffer, sizeof(buffer))) > 0) {
        for (long at = 0; at < length; at++) {
            if (buffer[at] != '\n') {
                line[line_length] = buffer[at];
                line_length += line_length < sizeof(line) - 1;
                continue;
            }
            line[line_length] = '\0';
            line_length = 0;
            struct area area = read_area(line);
            if (!visitor->visit(&area, visitor->context))
                return -ENOMEM;
        }
    }
    return !line[0] ? -ESRCH : length < 0 ? -EIO : 0;
}

/* Returns -ENOTTY if the kernel does not answer. */
static OUT_OF_LINE int query_areas(long fd, const struct visitor *visitor) {
    char name[PATH_MAX];
    for (uintptr_t address = visitor->address;;) {
        struct area_query query = {.size = sizeof(query),
                                   .query_flags = QUERY_OR_NEXT,
                                   .address = address,
                                   .name_bytes = sizeof(name),
                                   .name = (uintptr_t)name};
        name[0] = '\0';
        long error = SYS(ioctl, fd, QUERY_AREA, &query);
        if (error)
            return error == -ENOENT ? 0 : address == visitor->address ? -ENOTTY : -EIO;
        struct area area = {.range = {query.start, query.end},
                            .readable = query.flags & (QUERY_READABLE | QUERY_WRITABLE),
                            .writable = query.flags & QUERY_WRITABLE,
                            .executable = query.flags & QUERY_EXECUTABLE,
                            .shared = query.flags & QUERY_SHARED,
                            .backing = backing_of(name)};
        if (!visitor->visit(&area, visitor->context))
            return -ENOMEM;
        address = query.end;
    }
}

static long read_file(const char *path, const struct visitor *visitor) {
    long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    int error = visitor->address && !private_fds_is_sandboxed() ? query_areas(fd, visitor) : -ENOTTY;
    if (error == -ENOTTY)
        error = read_lines(fd, visitor);
    SYS(close, fd);
    return error;
}

/* /proc/self is empty once the first thread has ended, and is the only one that an emulator translates. */
static long read_maps(void *visitor) {
    long error = read_file("/proc/self/maps", visitor);
    return error == -ESRCH ? read_file("/proc/thread-self/maps", visitor) : error;
}

int areas_visit(bool (*visit)(const struct area *area, void *context), void *context) {
    return areas_visit_from(0, visit, context);
}

int areas_visit_from(uintptr_t address, bool (*visit)(const struct area *area, void *context), void *context) {
    return (int)private_fds_run(read_maps, &(struct visitor){visit, context, address});
}
