#include "preload/sys/log.h"

#include "common/files.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/slow_path.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static struct {
    bool open;
    dev_t device;
    ino_t inode;
    char terminal[64]; /* its path, since programs like ls close stderr before they exit */
} first;

/* strerror may allocate. glibc has the first of these from 2.32 on, and the others until then. */
static const char *(*describe_error)(int);
static const char *const *error_texts;
static const int *error_count;

void log_init(void) {
    describe_error = dlsym(RTLD_NEXT, "strerrordesc_np");
    error_texts = describe_error ? NULL : dlsym(RTLD_NEXT, "sys_errlist");
    error_count = describe_error ? NULL : dlsym(RTLD_NEXT, "sys_nerr");
    struct stat status = {0};
    struct termios modes;
    first.open = SYS(fstat, STDERR_FILENO, &status) == 0;
    first.device = status.st_dev;
    first.inode = status.st_ino;
    if (S_ISCHR(status.st_mode) && SYS(ioctl, STDERR_FILENO, TCGETS, &modes) == 0)
        SYS(readlinkat, AT_FDCWD, "/proc/self/fd/2", first.terminal, sizeof(first.terminal) - 1);
}

bool log_is_terminal(void) {
    return first.terminal[0];
}

static bool is_first_stderr(long fd) {
    struct stat status = {0};
    return first.open && SYS(fstat, fd, &status) == 0 && status.st_dev == first.device && status.st_ino == first.inode;
}

/* Returns whether that is the first stderr. */
static bool write_to(long fd, const struct text *line) {
    bool is_first = is_first_stderr(fd);
    if (is_first)
        slow_path_drop_signal_of(files_write_all((int)fd, line->bytes, line->length + 1));
    return is_first;
}

static long write_to_terminal(void *line) {
    const struct stat file = {.st_dev = first.device, .st_ino = first.inode};
    long fd = private_fds_open(AT_FDCWD, first.terminal, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC, &file);
    if (fd < 0)
        return fd;
    write_to(fd, line);
    return SYS(close, fd);
}

void log_parts(const char *const *parts) {
    static char buffer[3 * 4096];
    SLOW_PATH_SCOPE();
    struct text line = TEXT_OVER(buffer);
    text_add(&line, "libprof: ");
    for (; *parts; parts++)
        text_add(&line, *parts);
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)buffer[i] < ' ' || buffer[i] == 0x7f)
            buffer[i] = '?';
    buffer[line.length] = '\n';

    if (!write_to(STDERR_FILENO, &line) && log_is_terminal())
        private_fds_insist(write_to_terminal, &line);
}

const char *log_cause(int error) {
    if (error == PRIVATE_FDS_REFUSED)
        return "other threads are running, and no thread can be started to open it apart from them";
    const char *listed = error_texts && error_count && -error < *error_count ? error_texts[-error] : NULL;
    return (describe_error ? describe_error(-error) : listed) ?: "unknown error";
}
