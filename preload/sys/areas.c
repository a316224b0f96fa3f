#include "preload/sys/areas.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static enum area_backing backing_of(const char *line) {
    static const char *const in_memory[] = {"/SYSV", "/memfd:", "/dev/shm/", "/dev/zero"};
    const char *name = line + strcspn(line, "/[");
    for (size_t i = 0; i < COUNT_OF(in_memory); i++)
        if (strncmp(name, in_memory[i], strlen(in_memory[i])) == 0)
            return AREA_MEMORY_FILE;
    if (!*name || strncmp(name, "[anon", strlen("[anon")) == 0)
        return AREA_ANONYMOUS;
    return strcmp(name, "[heap]") == 0 ? AREA_BREAK : strcmp(name, "[stack]") == 0 ? AREA_FIRST_STACK : AREA_FILE;
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static struct area read_area(const char *line) {
    struct area area = {.backing = backing_of(line)};
    area.range.start = text_read_number(&line, 16);
    line++;
    area.range.end = text_read_number(&line, 16);
    area.writable = line[2] == 'w';
    area.readable = line[1] == 'r' || area.writable;
    area.executable = line[3] == 'x';
    area.shared = line[4] == 's';
    return area;
}

struct visitor {
    bool (*visit)(const struct area *area, void *context);
    void *context;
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

static long read_file(const char *path, const struct visitor *visitor) {
    long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    int error = read_lines(fd, visitor);
    SYS(close, fd);
    return error;
}

/* /proc/self is empty once the first thread has ended, and is the only one that an emulator translates. */
static long read_maps(void *visitor) {
    long error = read_file("/proc/self/maps", visitor);
    return error == -ESRCH ? read_file("/proc/thread-self/maps", visitor) : error;
}

int areas_visit(bool (*visit)(const struct area *area, void *context), void *context) {
    return (int)private_fds_run(read_maps, &(struct visitor){visit, context});
}
