#include "common/writer/output.h"

#include "common/files.h"
#include "common/sys.h"
#include "common/text.h"
#include "common/writer/ledger_json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CLASHES = 100000 };

/* With a dot in front, a name could hide the file or lead out of its folder. */
static void add_name(struct text *path, const char *name) {
    enum { MAX_NAME_BYTES = 100 };
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++) {
        bool is_bad =
            name[i] == '/' || (unsigned char)name[i] < ' ' || (name[i] == '.' && text_ends_with(path->bytes, "/"));
        text_add_bytes(path, is_bad ? "_" : &name[i], 1);
    }
}

unsigned output_expand(struct text *path, const char *pattern, const char *program, int pid, const char *host_name) {
    unsigned naming = 0;
    for (; *pattern; pattern++) {
        int letter = pattern[0] == '%' && pattern[1] && strchr("nph%", pattern[1]) ? *++pattern : '\0';
        if (letter == 'p') {
            text_add_number(path, (uint64_t)pid);
            naming = NAMING_HAS_PID;
        } else if (letter == 'n' || letter == 'h') {
            add_name(path, letter == 'n' ? program : host_name);
        } else {
            text_add_bytes(path, pattern, 1);
        }
    }
    return naming;
}

/* A rename over a device or over /dev/stdout would destroy it. */
static bool is_replaceable(const char *path) {
    struct stat status = {0};
    if (!strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6))
        return false;
    return SYS(newfstatat, AT_FDCWD, path, &status, 0) < 0 || S_ISREG(status.st_mode);
}

struct content {
    const struct ledger_view *view;
    const char *id;       /* of LEDGER_ID_BYTES */
    const char *replaced; /* the path of the file whose place it is to take, or NULL */
};

/* Root leaves a user's file that user's. */
static int fill(const struct content *content, long fd) {
    struct stat old = {0};
    if (content->replaced && SYS(newfstatat, AT_FDCWD, content->replaced, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode) && old.st_uid != 0 && SYS(geteuid) == 0) {
        SYS(fchmod, fd, old.st_mode & 0777);
        SYS(fchown, fd, old.st_uid, old.st_gid);
    }
    return ledger_json_write(content->view, (int)fd);
}

/* Writes a file that has no name until it is whole, so that a kill leaves nothing. -ENOTSUP where that cannot be. */
static int write_unnamed(const struct content *content, char *temporary, size_t folder_length) {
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
    int error = SYS(faccessat, AT_FDCWD, link, F_OK) == -ENOENT ? -ENOTSUP : fill(content, fd);
    if (!error && SYS(linkat, AT_FDCWD, link, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) < 0)
        error = -ENOTSUP;
    SYS(close, fd);
    return error;
}

/* O_EXCL follows no planted link. */
static int write_named(const struct content *content, const char *temporary) {
    long fd = SYS(openat, AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return (int)fd;
    int error = fill(content, fd);
    int close_error = (int)SYS(close, fd);
    error = error ?: close_error;
    if (error)
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

/* The temporary name does not end in .json, so nobody takes a part for a profile. It comes from the ledger's id, so
 * what a killed process left is removed when its profile is recovered. */
static int write_temporary(const struct content *content, const char *path, char temporary[PATH_MAX]) {
    if (!is_replaceable(path))
        return -EINVAL;
    const char *slash = strrchr(path, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - path) : 0;
    struct text text = text_over(temporary, PATH_MAX);
    text_add_bytes(&text, path, folder_length);
    text_add(&text, ".libprof-");
    text_add_hex(&text, content->id, LEDGER_ID_BYTES / 2);
    if (text.cut)
        return -ENAMETOOLONG;
    SYS(unlinkat, AT_FDCWD, temporary, 0);
    int error = write_unnamed(content, temporary, folder_length);
    if (error == -ENOENT) {
        files_make_folders(path, 0777);
        error = write_unnamed(content, temporary, folder_length);
    }
    return error == -ENOTSUP || error == -ENOENT ? write_named(content, temporary) : error;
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
    int error = write_temporary(&(struct content){view, view->header->id, path}, path, temporary);
    if (!error && (error = move(temporary, path, 0)))
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

/* A file that appeared while this process ran is another run's profile, not a stale one. */
static bool may_replace(const struct output_name *name) {
    struct stat status = {0};
    if (SYS(newfstatat, AT_FDCWD, name->path, &status, AT_SYMLINK_NOFOLLOW) < 0 || !name->start_unix_ns)
        return false;
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
    return !S_ISREG(status.st_mode) || status.st_size == 0 || changed_ns <= name->start_unix_ns;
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

int output_publish_as(const struct ledger_view *view, const struct output_name *name, char path[PATH_MAX]) {
    char temporary[PATH_MAX];
    struct text text = text_over(path, PATH_MAX);
    if (!strcmp(name->path, "/dev/null"))
        return 0;
    text_add(&text, name->path);
    bool is_first = name->naming == NAMING_FIRST_PROCESS && view->header->ending != ENDING_EXEC;
    const struct content content = {view, name->id, is_first && may_replace(name) ? name->path : NULL};
    int error = path[0] != '/' ? -ENOENT : text.cut ? -ENAMETOOLONG : write_temporary(&content, path, temporary);
    if (error)
        return error;
    if (is_first && !move(temporary, path, may_replace(name) ? 0 : RENAME_NOREPLACE))
        return 0;
    error = move_beside(temporary, name->path, name->naming & NAMING_HAS_PID ? 0 : name->pid, path);
    if (error)
        SYS(unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

int output_publish(const struct ledger_view *view, char path[PATH_MAX]) {
    const struct ledger_header *header = view->header;
    struct ledger_bytes output = ledger_view_text(view, header->output);
    struct output_name name = {.pid = header->pid, .naming = header->naming, .start_unix_ns = header->start_unix_ns};
    struct text text = TEXT_OVER(name.path);
    text_add_bytes(&text, output.bytes, output.length);
    memcpy(name.id, header->id, sizeof(name.id));
    return output_publish_as(view, &name, path);
}
