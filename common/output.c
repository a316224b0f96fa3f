#include "common/output.h"

#include "common/files.h"
#include "common/ledger_json.h"
#include "common/sys.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CLASHES = 100000 };

/* A rename over a device or over /dev/stdout would destroy it. */
static bool is_replaceable(const char *path) {
    struct stat status = {0};
    if (!strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6))
        return false;
    return SYS(newfstatat, AT_FDCWD, path, &status, 0) < 0 || S_ISREG(status.st_mode);
}

/* Writes a file that has no name until it is whole, so that a kill leaves nothing. -ENOTSUP where that cannot be. */
static int write_unnamed(const struct ledger_view *view, char *temporary, size_t folder_length) {
    char link[48];
    char first = temporary[folder_length];
    temporary[folder_length] = '\0';
    long fd = SYS(openat, AT_FDCWD, folder_length ? temporary : ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    temporary[folder_length] = first;
    if (fd < 0)
        return fd == -ENOENT ? -ENOENT : -ENOTSUP;
    struct text text = TEXT_OVER(link);
    text_add(&text, "/proc/thread-self/fd/");
    text_add_number(&text, (uint64_t)fd);
    int error = SYS(faccessat, AT_FDCWD, link, F_OK) == -ENOENT ? -ENOTSUP : ledger_json_write(view, (int)fd);
    if (!error && SYS(linkat, AT_FDCWD, link, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) < 0)
        error = -ENOTSUP;
    SYS(close, fd);
    return error;
}

/* O_EXCL follows no planted link. */
static int write_named(const struct ledger_view *view, const char *temporary) {
    long fd = SYS(openat, AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return (int)fd;
    int error = ledger_json_write(view, (int)fd);
    int close_error = (int)SYS(close, fd);
    error = error ?: close_error;
    if (error)
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

/* The temporary name does not end in .json, so nobody takes a part for a profile. It comes from the ledger's id, so
 * what a killed process left is removed when its profile is recovered. */
static int write_temporary(const struct ledger_view *view, const char *path, char temporary[PATH_MAX]) {
    if (!is_replaceable(path))
        return -EINVAL;
    const char *slash = strrchr(path, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - path) : 0;
    struct text text = text_over(temporary, PATH_MAX);
    text_add_bytes(&text, path, folder_length);
    text_add(&text, ".libprof-");
    text_add_hex(&text, view->header->id, LEDGER_ID_BYTES / 2);
    if (text.cut)
        return -ENAMETOOLONG;
    SYS(unlinkat, AT_FDCWD, temporary, 0);
    int error = write_unnamed(view, temporary, folder_length);
    if (error == -ENOENT) {
        files_make_folders(path, 0777);
        error = write_unnamed(view, temporary, folder_length);
    }
    return error == -ENOTSUP || error == -ENOENT ? write_named(view, temporary) : error;
}

static int move(const char *from, const char *to, unsigned flags) {
    long error = SYS(renameat2, AT_FDCWD, from, AT_FDCWD, to, flags);
    if (error == -EINVAL && flags) { /* NFS has no RENAME_NOREPLACE */
        error = SYS(linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
        if (!error)
            SYS(unlinkat, AT_FDCWD, from, 0);
    }
    return (int)error;
}

int output_write(const struct ledger_view *view, const char *path) {
    char temporary[PATH_MAX];
    int error = write_temporary(view, path, temporary);
    if (!error && (error = move(temporary, path, 0)))
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

/* A file that appeared while this process ran is another run's profile, not a stale one. */
static bool may_replace(const struct ledger_header *header, const char *path) {
    struct stat status = {0};
    if (SYS(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
    return !S_ISREG(status.st_mode) || status.st_size == 0 || changed_ns <= header->start_unix_ns;
}

static int move_beside(const char *temporary, const char *wanted, int pid, char path[PATH_MAX]) {
    const char *suffix = text_ends_with(wanted, ".json") ? ".json" : "";
    int error = -EEXIST;
    for (unsigned clash = 1; error == -EEXIST && clash < MAX_CLASHES; clash++) {
        struct text text = text_over(path, PATH_MAX);
        text_add_bytes(&text, wanted, strlen(wanted) - strlen(suffix));
        const unsigned numbers[] = {(unsigned)pid, clash > 1 ? clash : 0};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            if (numbers[i]) {
                text_add(&text, ".");
                text_add_number(&text, numbers[i]);
            }
        }
        text_add(&text, suffix);
        error = text.cut ? -ENAMETOOLONG : move(temporary, path, RENAME_NOREPLACE);
    }
    return error;
}

int output_publish(const struct ledger_view *view, char path[PATH_MAX]) {
    const struct ledger_header *header = view->header;
    struct ledger_bytes output = ledger_view_text(view, header->output);
    char wanted[PATH_MAX];
    char temporary[PATH_MAX];
    struct text text = TEXT_OVER(wanted);
    text_add_bytes(&text, output.bytes, output.length);
    path[0] = '\0';
    if (!strcmp(wanted, "/dev/null"))
        return 0;
    memcpy(path, wanted, text.length + 1);
    int error = wanted[0] != '/' ? -ENOENT : text.cut ? -ENAMETOOLONG : write_temporary(view, wanted, temporary);
    if (error)
        return error;
    if (header->naming == NAMING_FIRST_PROCESS && header->ending != ENDING_EXEC &&
        !move(temporary, wanted, may_replace(header, wanted) ? 0 : RENAME_NOREPLACE))
        return 0;
    error = move_beside(temporary, wanted, header->naming & NAMING_HAS_PID ? 0 : header->pid, path);
    if (error)
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}
