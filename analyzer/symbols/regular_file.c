#include "analyzer/symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static int open_in(int folder_fd, const char *path, bool follows, struct stat *status) {
    if (fstatat(folder_fd, path, status, follows ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    /* Files of /proc have no size, and a read of some never ends. */
    if (!S_ISREG(status->st_mode) || status->st_size == 0)
        return S_ISREG(status->st_mode) ? -ENODATA : -EINVAL;
    int fd = openat(folder_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return -errno;
    if (fstat(fd, status) == 0 && S_ISREG(status->st_mode))
        return fd;
    close(fd);
    return -EINVAL;
}

int regular_file_open(const char *path, struct stat *status) {
    return open_in(AT_FDCWD, path, true, status);
}

static void close_pointer(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

/* As openat2's RESOLVE_IN_ROOT, which needs Linux 5.6. Links are read as text, since the kernel would follow one such
 * as /proc/self/cwd past the folders that keep the user out. `folders` starts with the root. */
static int walk(GPtrArray *folders, const char *path, struct stat *status) {
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0; links <= MOST_LINKS;) {
        g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
        g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
        g_string_erase(rest, 0, (gssize)strlen(name));
        int fd = GPOINTER_TO_INT(folders->pdata[folders->len - 1]);
        char target[PATH_MAX];
        ssize_t length = readlinkat(fd, name, target, sizeof(target));
        if (length > 0) {
            links++;
            g_string_prepend_len(rest, target, length);
            g_ptr_array_set_size(folders, *target == '/' ? 1 : (int)folders->len);
        } else if (!rest->len) {
            return open_in(fd, name, false, status);
        } else if (g_str_equal(name, "..")) {
            g_ptr_array_set_size(folders, MAX((int)folders->len - 1, 1));
        } else if (!g_str_equal(name, ".")) {
            if ((fd = openat(fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
                return -errno;
            g_ptr_array_add(folders, GINT_TO_POINTER(fd));
        }
    }
    return -ELOOP;
}

const char *regular_file_below(const char *folder, const char *path) {
    size_t length = strlen(folder);
    bool is_below = length && !strncmp(path, folder, length) && (folder[length - 1] == '/' || path[length] == '/');
    return is_below ? path + length : NULL;
}

int regular_file_open_as(const struct rights *rights, const char *sysroot, const char *path, struct stat *status) {
    if (!rights)
        return regular_file_open(path, status);
    if (strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    const char *inside = regular_file_below(sysroot, path);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *whole = g_build_filename(inside || *path == '/' ? "/" : here, inside ?: path, NULL);
    int root_fd = open(inside ? sysroot : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return -errno;
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(close_pointer);
    g_ptr_array_add(folders, GINT_TO_POINTER(root_fd));
    g_auto(RightsScope) scope = rights_enter(rights);
    int fd = scope.has_failed ? -EPERM : walk(folders, whole, status);
    return fd == -EACCES ? -REGULAR_FILE_DENIED : scope.has_failed ? -REGULAR_FILE_UNCHECKED : fd;
}

const char *regular_file_describe_error(int error) {
    if (error == -REGULAR_FILE_DENIED)
        return "the process's user may not read it";
    if (error == -REGULAR_FILE_UNCHECKED)
        return "root lacks the capabilities to read it as the process's user";
    return error == -EINVAL ? "it is not a regular file" : g_strerror(-error);
}
