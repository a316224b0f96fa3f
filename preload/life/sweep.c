#include "preload/life/sweep.h"

#include "common/discarded.h"
#include "common/files.h"
#include "common/ledger_folder.h"
#include "preload/life/run.h"
#include "preload/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { MAX_DEAD = 256, DEAD_SHARE = 4, NAME_BYTES = 64 };
#define MAX_AGE_NS (SECOND_NS * 3600 * 24 * 7)
#define BIRTH_NS (SECOND_NS * 10) /* a new ledger has no lock and no header for a moment */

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

/* Returns a descriptor, or a negated error number. */
static int open_output_folder(const struct ledger_file *file, char path[PATH_MAX]) {
    ledger_file_read_output(file, path);
    if (file->refusal || path[0] != '/')
        return -EINVAL;
    if (!strcmp(path, "/dev/null"))
        return -ENODEV;
    strrchr(path, '/')[1] = '\0';
    return (int)SYS(openat, AT_FDCWD, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool has_lost_its_output_folder(const struct ledger_file *file) {
    char path[PATH_MAX];
    int fd = open_output_folder(file, path);
    if (fd >= 0)
        SYS(close, fd);
    return fd == -ENOENT;
}

/* Root's ledger may be that of a process that had dropped its privileges, and has written any path there. */
static bool may_count_in(const char *folder) {
    size_t length = strlen(folder) - 1;
    return SYS(geteuid) != 0 || (!strncmp(run.output, folder, length) &&
                                 (!run.output[length] || strrchr(run.output, '/') == run.output + length));
}

static void count_as_discarded(const struct sweep *sweep, const struct ledger_file *file) {
    char path[PATH_MAX];
    int fd = open_output_folder(file, path);
    if (fd != -ENODEV && (fd < 0 || !may_count_in(path) || !discarded_add(fd, file->header.run)))
        discarded_add(sweep->folder_fd, file->header.run);
    if (fd >= 0)
        SYS(close, fd);
}

/* One that an analyzer is recovering, or that another sweep has got to, is left to them. */
static void discard(const struct sweep *sweep, const char *name) {
    struct ledger_file file = {0};
    int claim = ledger_file_claim(sweep->folder_fd, name, false);
    if (claim >= 0 && ledger_file_open(sweep->folder_fd, name, &file) == 0) {
        if (SYS(unlinkat, sweep->folder_fd, name, 0) == 0)
            count_as_discarded(sweep, &file);
        SYS(close, file.fd);
    }
    if (claim >= 0)
        SYS(close, claim);
}

static void discard_oldest(struct sweep *sweep) {
    struct dead *oldest = sweep->dead;
    for (size_t i = 1; i < sweep->dead_count; i++)
        if (sweep->dead[i].changed_unix_ns < oldest->changed_unix_ns)
            oldest = &sweep->dead[i];
    discard(sweep, oldest->name);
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
        discard_oldest(sweep);
}

/* The newest stays whatever its size. */
static bool takes_too_much(const struct sweep *sweep) {
    struct statfs disk = {0};
    return sweep->dead_count > 1 && SYS(fstatfs, sweep->folder_fd, &disk) == 0 && disk.f_blocks &&
           sweep->dead_bytes > disk.f_blocks * (uint64_t)disk.f_bsize / DEAD_SHARE;
}

/* 0 if the name is not a ledger's. */
static uint64_t pid_in(const char *name, bool *execed) {
    uint64_t pid = text_read_number(&name, 10);
    *execed = !strcmp(name, LEDGER_EXEC_SUFFIX);
    return *execed || (*name == '-' && text_ends_with(name, LEDGER_SUFFIX)) ? pid : 0;
}

static void remove_if_orphaned_rules(const struct sweep *sweep, const char *name) {
    const char *rest = name;
    uint64_t pid = text_read_number(&rest, 10);
    if (ledger_folder_names_rules(rest) && pid != (uint64_t)run.first_pid && SYS(tgkill, pid, pid, 0) == -ESRCH)
        SYS(unlinkat, sweep->folder_fd, name, 0);
}

static void examine(const char *name, void *context) {
    struct sweep *sweep = context;
    struct ledger_file file = {0};
    bool execed;
    remove_if_orphaned_rules(sweep, name);
    if (!pid_in(name, &execed) || ledger_file_open(sweep->folder_fd, name, &file) < 0)
        return;
    uint64_t age_ns = sweep->now_unix_ns > file.changed_unix_ns ? sweep->now_unix_ns - file.changed_unix_ns : 0;
    uint64_t life_ns = file.refusal ? 0 : file.header.seen_ns - file.header.start_ns;
    if (!file.live && (!file.refusal || age_ns > BIRTH_NS)) {
        if (execed || (!file.refusal && file.header.written))
            SYS(unlinkat, sweep->folder_fd, name, 0);
        else if (age_ns > MAX_AGE_NS + life_ns || (sweep->own && has_lost_its_output_folder(&file)))
            discard(sweep, name);
        else
            keep_newest(sweep, name, &file);
    }
    SYS(close, file.fd);
}

/* Every process does this as it starts, so it takes a ledger for live while its pid is, and opens none. */
static void glance(const char *name, void *context) {
    struct sweep *sweep = context;
    struct stat status = {0};
    bool execed;
    uint64_t pid = pid_in(name, &execed);
    if (pid && execed) {
        examine(name, sweep);
    } else if (pid && SYS(tgkill, pid, pid, 0) == -ESRCH &&
               SYS(newfstatat, sweep->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        sweep->dead_count++;
        sweep->dead_bytes += (uint64_t)status.st_blocks * 512;
    }
}

static bool look(struct sweep *sweep, const char *chosen, void (*visit)(const char *, void *)) {
    sweep->dead_count = sweep->dead_bytes = 0;
    sweep->folder_fd = ledger_folder_open(chosen, false);
    if (sweep->folder_fd < 0)
        return false;
    files_list(sweep->folder_fd, visit, sweep);
    while (visit == examine && takes_too_much(sweep))
        discard_oldest(sweep);
    bool is_crowded = sweep->dead_count > MAX_DEAD || takes_too_much(sweep);
    SYS(close, sweep->folder_fd);
    return is_crowded;
}

void sweep_ledgers(const char *chosen, bool thorough) {
    struct sweep sweep;
    sweep.own = !chosen || !*chosen;
    sweep.now_unix_ns = clock_read_ns(CLOCK_REALTIME);
    if (thorough || look(&sweep, chosen, glance))
        look(&sweep, chosen, examine);
}
