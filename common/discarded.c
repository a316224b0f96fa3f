#include "common/discarded.h"

#include "common/sys.h"
#include "include/ledger.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { LINE_BYTES = LEDGER_ID_BYTES, MAX_WRITTEN_BYTES = 2048 * LINE_BYTES };

/* Anyone who can write to the folder may have put something else under the name. */
static long open_file(int folder_fd, int flags, struct stat *status) {
    long fd = SYS(openat, folder_fd, DISCARDED_NAME, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd >= 0 && (SYS(fstat, fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_nlink != 1)) {
        SYS(close, fd);
        return -1;
    }
    return fd;
}

bool discarded_add(int folder_fd, const char *run) {
    struct stat status = {0};
    struct rlimit limit = {0};
    long fd = open_file(folder_fd, O_WRONLY | O_CREAT | O_APPEND, &status);
    if (fd < 0)
        return false;
    char line[LINE_BYTES];
    for (size_t i = 0; i < LINE_BYTES - 1; i++)
        line[i] = (char)(run[i] && strchr("0123456789abcdef", run[i]) ? run[i] : '0');
    line[LINE_BYTES - 1] = '\n';
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    off_t size = status.st_size + LINE_BYTES;
    bool added = (rlim_t)size <= limit.rlim_cur && /* or else SIGXFSZ */
                 ((size <= MAX_WRITTEN_BYTES && SYS(write, fd, line, LINE_BYTES) == LINE_BYTES) ||
                  SYS(ftruncate, fd, size) == 0);
    SYS(close, fd);
    return added;
}

int64_t discarded_count(int folder_fd, const char *run) {
    struct stat status = {0};
    long fd = open_file(folder_fd, O_RDONLY, &status);
    if (fd < 0)
        return 0;
    int64_t count = run ? 0 : status.st_size / LINE_BYTES;
    char line[LINE_BYTES] = {0};
    for (long at = 0; run && at < MAX_WRITTEN_BYTES && SYS(read, fd, line, LINE_BYTES) == LINE_BYTES; at += LINE_BYTES)
        count += !strncmp(line, run, LINE_BYTES - 1);
    SYS(close, fd);
    return count;
}
