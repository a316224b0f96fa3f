#include "common/files.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

struct reading {
    const char *path;
    char *buffer;
    size_t capacity;
    const char *const *words;
};

static long read_start(void *argument) {
    const struct reading *reading = argument;
    long fd = SYS(openat, AT_FDCWD, reading->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    long length = SYS(read, fd, reading->buffer, reading->capacity - 1);
    SYS(close, fd);
    return length;
}

long files_read(const char *path, char *buffer, size_t capacity) {
    long length = private_fds_run(read_start, &(struct reading){path, buffer, capacity, NULL});
    buffer[length > 0 ? length : 0] = '\0';
    return length;
}

/* strstr would take a table's worth of a thread's stack. */
static bool holds_any(const char *line, const char *const *words) {
    for (; *words; words++)
        for (const char *at = line; (at = strchr(at, **words)); at++)
            if (!strncmp(at, *words, strlen(*words)))
                return true;
    return false;
}

static long read_lines(void *argument) {
    const struct reading *reading = argument;
    char chunk[512] = {0}, *buffer = reading->buffer;
    size_t kept = 0, length = 1;
    long fd = SYS(openat, AT_FDCWD, reading->path, O_RDONLY | O_CLOEXEC), count;
    if (fd < 0)
        return fd;
    while ((count = SYS(read, fd, chunk, sizeof(chunk))) > 0) {
        for (long at = 0; at < count && kept + 1 < reading->capacity; at++) {
            buffer[length] = chunk[at];
            if (chunk[at] != '\n') {
                length += length + 1 < reading->capacity;
                continue;
            }
            buffer[kept] = '\n';
            buffer[length] = '\0';
            kept = holds_any(buffer + kept, reading->words) ? length : kept;
            length = kept + 1;
        }
    }
    SYS(close, fd);
    return count < 0 ? count : (long)kept;
}

long files_read_lines(const char *path, const char *const *words, char *buffer, size_t capacity) {
    long length = private_fds_run(read_lines, &(struct reading){path, buffer, capacity, words});
    buffer[length > 0 ? length : 0] = '\0';
    return length;
}

int files_write_all(int fd, const char *bytes, size_t length) {
    while (length > 0) {
        long written = SYS(write, fd, bytes, length);
        if (written == -EINTR)
            continue;
        if (written < 0)
            return (int)written;
        bytes += written;
        length -= (size_t)written;
    }
    return 0;
}

void files_make_folders(const char *path, unsigned mode) {
    char buffer[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct text folder = TEXT_OVER(buffer);
        text_add_bytes(&folder, path, (size_t)(slash - path));
        if (folder.length > 0 && !folder.cut)
            SYS(mkdirat, AT_FDCWD, buffer, mode);
    }
}

void files_list(int folder_fd, void (*visit)(const char *name, void *context), void *context) {
    _Alignas(struct dirent64) char entries[4096] = {0};
    long length;
    while ((length = SYS(getdents64, folder_fd, entries, sizeof(entries))) > 0) {
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                visit(entry->d_name, context);
            at += entry->d_reclen;
        }
    }
}
