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
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DEAD = 256, DEAD_SHARE = 4, NAME_BYTES = 64 };
#define MAX_AGE_NS (SECOND_NS * 3600 * 24 * 7)
#define BIRTH_NS (SECOND_NS * 10) /* a new ledger has no lock and no header for a moment */

void ledger_folder_path(struct text *path, const char *chosen) {
    if (chosen && *chosen) {
        text_add(path, chosen);
    } else {
        text_add(path, "/dev/shm/libprof-");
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

int ledger_file_open(int folder_fd, const char *name, struct ledger_file *file) {
    file->fd = (int)SYS(openat, folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0)
        return file->fd == -ELOOP || file->fd == -EACCES ? -EPERM : file->fd;
    struct stat status = {0};
    if (SYS(fstat, file->fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != SYS(geteuid)) {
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

static bool has_lost_its_output_folder(const struct ledger_file *file) {
    char path[PATH_MAX];
    ledger_file_read_output(file, path);
    char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    slash[1] = '\0';
    return SYS(faccessat, AT_FDCWD, path, F_OK) == -ENOENT;
}

struct sweep {
    int folder_fd;
    bool own;
    uint64_t now_unix_ns;
    size_t dead_count;
    uint64_t dead_bytes;
    struct dead {
        uint64_t changed_unix_ns, bytes;
        char name[NAME_BYTES];
    } dead[MAX_DEAD + 1];
};

static void remove_oldest(struct sweep *sweep) {
    struct dead *oldest = sweep->dead;
    for (size_t i = 1; i < sweep->dead_count; i++)
        if (sweep->dead[i].changed_unix_ns < oldest->changed_unix_ns)
            oldest = &sweep->dead[i];
    SYS(unlinkat, sweep->folder_fd, oldest->name, 0);
    sweep->dead_bytes -= oldest->bytes;
    *oldest = sweep->dead[--sweep->dead_count];
}

static void keep_newest(struct sweep *sweep, const char *name, const struct ledger_file *file) {
    struct dead *dead = &sweep->dead[sweep->dead_count++];
    dead->changed_unix_ns = file->changed_unix_ns;
    dead->bytes = file->disk_bytes;
    struct text text = TEXT_OVER(dead->name);
    text_add(&text, name);
    sweep->dead_bytes += dead->bytes;
    if (sweep->dead_count > MAX_DEAD)
        remove_oldest(sweep);
}

/* A program that is killed and restarted in a loop must not fill /dev/shm, which is memory and which others use. */
static void make_room(struct sweep *sweep) {
    struct statfs disk = {0};
    if (sweep->dead_count < 2 || SYS(fstatfs, sweep->folder_fd, &disk) < 0 || !disk.f_blocks)
        return;
    while (sweep->dead_count > 1 && sweep->dead_bytes > disk.f_blocks * (uint64_t)disk.f_bsize / DEAD_SHARE)
        remove_oldest(sweep);
}

static void sweep_one(const char *name, void *context) {
    struct sweep *sweep = context;
    struct ledger_file file = {0};
    const char *rest = name;
    uint64_t pid = text_read_number(&rest, 10);
    bool execed = !strcmp(rest, LEDGER_EXEC_SUFFIX);
    if (!pid || !(execed || (*rest == '-' && text_ends_with(rest, LEDGER_SUFFIX))) ||
        ledger_file_open(sweep->folder_fd, name, &file) < 0)
        return;
    uint64_t age_ns = sweep->now_unix_ns > file.changed_unix_ns ? sweep->now_unix_ns - file.changed_unix_ns : 0;
    if (!file.live && (!file.refusal || age_ns > BIRTH_NS)) {
        if (execed || (age_ns > MAX_AGE_NS && file.refusal) ||
            (!file.refusal && (file.header.written || (sweep->own && has_lost_its_output_folder(&file)) ||
                               age_ns > MAX_AGE_NS + (file.header.seen_ns - file.header.start_ns))))
            SYS(unlinkat, sweep->folder_fd, name, 0);
        else
            keep_newest(sweep, name, &file);
    }
    SYS(close, file.fd);
}

void ledger_folder_sweep(const char *chosen) {
    struct timespec now = {0};
    SYS(clock_gettime, CLOCK_REALTIME, &now);
    struct sweep sweep;
    sweep.folder_fd = ledger_folder_open(chosen, false);
    sweep.own = !chosen || !*chosen;
    sweep.now_unix_ns = (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
    sweep.dead_count = sweep.dead_bytes = 0;
    if (sweep.folder_fd < 0)
        return;
    files_list(sweep.folder_fd, sweep_one, &sweep);
    make_room(&sweep);
    SYS(close, sweep.folder_fd);
}
