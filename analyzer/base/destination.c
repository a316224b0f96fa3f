#include "analyzer/base/destination.h"

#include "analyzer/base/error.h"
#include "analyzer/base/memory.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct job {
    const char *name;
    bool binary;
    destination_writer *writer;
    void *data;
};

static bool fail(const struct job *job, GError **error) {
    return error_set(error, "cannot write %s: %s", job->name, g_strerror(errno ?: EIO));
}

static bool write_stream(const struct job *job, FILE *out, GError **error) {
    if (job->binary && isatty(fileno(out)))
        return error_set(error, "this format is binary and will not go to a terminal; add -o FILE");
    if (!job->writer(job->data, out, error))
        return false;
    progress_clear();
    return (fflush(out) == 0 && !ferror(out)) || fail(job, error);
}

static bool write_and_close(const struct job *job, FILE *out, GError **error) {
    if (!out)
        return fail(job, error);
    bool written = write_stream(job, out, error);
    bool closed = fclose(out) == 0;
    return written && (closed || fail(job, error));
}

/* Only root can keep another user's file that user's. */
static void keep_attributes(int fd, const struct stat *old) {
    fchmod(fd, old->st_mode & 0777);
    int failure G_GNUC_UNUSED = fchown(fd, old->st_uid, old->st_gid) && fchown(fd, (uid_t)-1, old->st_gid);
}

static void remove_file(void *path) {
    unlink(path);
}

static bool replace_file(const struct job *job, const char *path, const struct stat *old, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *temporary = g_build_filename(folder, ".analyzer-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, old ? 0600 : 0666);
    if (fd < 0)
        return fail(job, error);
    g_auto(MemoryGuard) guard = {0};
    memory_guard_init(&guard, remove_file, temporary);
    if (old)
        keep_attributes(fd, old);
    /* Past RLIMIT_FSIZE the write must fail, so that the temporary file is removed. */
    void (*previous)(int) = signal(SIGXFSZ, SIG_IGN);
    bool done = write_and_close(job, fdopen(fd, "w"), error) && (rename(temporary, path) == 0 || fail(job, error));
    signal(SIGXFSZ, previous);
    if (!done)
        unlink(temporary);
    return done;
}

bool destination_write(const char *path, bool binary, destination_writer *writer, void *data, GError **error) {
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return write_stream(&(struct job){"to standard output", binary, writer, data}, stdout, error);
    const struct job job = {path, binary, writer, data};
    struct stat old;
    if (stat(path, &old) != 0)
        return replace_file(&job, path, NULL, error);
    if (!S_ISREG(old.st_mode))
        return write_and_close(&job, fopen(path, "we"), error);
    g_autofree char *target = realpath(path, NULL);
    if (!target || access(target, W_OK) != 0)
        return fail(&job, error);
    return replace_file(&job, target, &old, error);
}

bool destination_rewrite(const char *path, FILE *old, destination_writer *writer, void *data, GError **error) {
    const struct job job = {path, false, writer, data};
    g_autofree char *folder = g_path_get_dirname(path);
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return fail(&job, error);
    g_autofree char *pinned = g_strdup_printf("/proc/self/fd/%d/%s", folder_fd, words_base_name(path));
    struct stat was, is;
    bool is_same =
        fstat(fileno(old), &was) == 0 && lstat(pinned, &is) == 0 && was.st_dev == is.st_dev && was.st_ino == is.st_ino;
    bool done = is_same ? replace_file(&job, pinned, &was, error)
                        : error_set(error, "cannot write %s: it is a link, or was replaced meanwhile", path);
    close(folder_fd);
    return done;
}

bool destination_spares(const char *path, char *const *inputs, GError **error) {
    struct stat output, input;
    if (!path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    for (; inputs && *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_set(error, "writing %s would overwrite a file that is being read", path);
    return true;
}
