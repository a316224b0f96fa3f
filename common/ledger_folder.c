#include "common/ledger_folder.h"

#include "common/files.h"
#include "common/ledger_view.h"
#include "common/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void ledger_folder_path(struct text *path, const char *chosen) {
    if (chosen && *chosen) {
        text_add(path, chosen);
    } else {
        text_add(path, LEDGER_DEFAULT_FOLDER);
        text_add_number(path, (uint64_t)SYS(geteuid));
    }
    text_add(path, "/");
}

int ledger_folder_open(const char *chosen, bool create) {
    bool own = !chosen || !*chosen;
    char bytes[PATH_MAX];
    struct text path = TEXT_OVER(bytes);
    ledger_folder_path(&path, chosen);
    if (path.cut)
        return -ENAMETOOLONG;
    if (own)
        bytes[path.length - 1] = '\0'; /* a final slash would defeat O_NOFOLLOW */
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (own ? O_NOFOLLOW : 0);
    int fd = (int)SYS(openat, AT_FDCWD, bytes, flags);
    if (fd == -ENOENT && create) {
        if (own)
            SYS(mkdirat, AT_FDCWD, bytes, 0700);
        else
            files_make_folders(bytes, 0777);
        fd = (int)SYS(openat, AT_FDCWD, bytes, flags);
    }
    if (!own)
        return fd;
    struct stat status = {0};
    if (fd >= 0 && (SYS(fstat, fd, &status) < 0 || status.st_uid != SYS(geteuid) || (status.st_mode & 022))) {
        SYS(close, fd);
        return -EPERM;
    }
    return fd == -ELOOP || fd == -ENOTDIR ? -EPERM : fd;
}

struct removal {
    int folder_fd, pid;
};

static void remove_if_rules(const char *name, void *context) {
    const struct removal *removal = context;
    const char *rest = name;
    if (text_read_number(&rest, 10) == (uint64_t)removal->pid && ledger_folder_names_rules(rest))
        SYS(unlinkat, removal->folder_fd, name, 0);
}

bool ledger_folder_names_rules(const char *after_pid) {
    return *after_pid == '-' && !strcmp(after_pid + 1 + strspn(after_pid + 1, "0123456789"), LEDGER_RULES_SUFFIX);
}

void ledger_folder_remove_rules(int folder_fd, int pid) {
    files_list(folder_fd, remove_if_rules, &(struct removal){folder_fd, pid});
}

int ledger_file_open(int folder_fd, const char *name, struct ledger_file *file) {
    return ledger_file_open_of(SYS(geteuid), folder_fd, name, file);
}

int ledger_file_open_of(long user, int folder_fd, const char *name, struct ledger_file *file) {
    file->fd = (int)SYS(openat, folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0)
        return file->fd == -ELOOP || file->fd == -EACCES ? -EPERM : file->fd;
    struct stat status = {0};
    if (SYS(fstat, file->fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != user) {
        SYS(close, file->fd);
        return -EPERM;
    }
    file->changed_unix_ns = (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
    file->disk_bytes = (uint64_t)status.st_blocks * 512;
    file->live = SYS(flock, file->fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK;
    SYS(flock, file->fd, LOCK_UN);
    long size = SYS(pread64, file->fd, &file->header, sizeof(file->header), 0);
    file->refusal = ledger_view_refusal(&file->header, size < 0 ? 0 : (size_t)size);
    return 0;
}

void ledger_file_read_output(const struct ledger_file *file, char path[PATH_MAX]) {
    long length = SYS(pread64, file->fd, path, PATH_MAX - 1,
                      (uint64_t)file->header.output * LEDGER_CELL_BYTES + offsetof(struct ledger_text, bytes));
    path[length > 0 ? length : 0] = '\0';
}

/* A lock of another kind than the process's, so that the ledger does not look live meanwhile. */
int ledger_file_claim(int folder_fd, const char *name, bool wait) {
    struct stat status = {0};
    int fd = (int)SYS(openat, folder_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fd;
    long error = SYS(fcntl, fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    if (error != -EAGAIN && SYS(fstat, fd, &status) == 0 && status.st_nlink > 0)
        return fd;
    SYS(close, fd);
    return -ENOENT;
}
