#include "preload/life/shared_rules.h"

#include "common/files.h"
#include "common/ledger_folder.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "preload/life/run.h"
#include "preload/life/settings.h"
#include "preload/state/state.h"
#include "preload/sys/hash.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum { MOST_FILES = 127 }; /* of a run; programs that share one only replace each other's rules */

static WIPED char name[32]; /* empty in a process that does not share */

static uint64_t seed(void) {
    return settings_hash_text(ledger_layout, run.id);
}

static bool is_private(long fd, struct stat *status) {
    return SYS(fstat, fd, status) == 0 && status->st_uid == SYS(geteuid) && !(status->st_mode & 022);
}

static long in_folder(void *work) {
    struct stat status = {0};
    int folder_fd = ledger_folder_open(run.ledger_folder, false);
    if (folder_fd < 0)
        return 0;
    if (is_private(folder_fd, &status))
        ((void (*)(int))work)(folder_fd);
    SYS(close, folder_fd);
    return 0;
}

static void load(int folder_fd) {
    struct stat status = {0};
    long fd = SYS(openat, folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    bool is_fit = is_private(fd, &status) && S_ISREG(status.st_mode) && status.st_size > 0 &&
                  status.st_size <= KNOWN_RULES_MOST_BYTES;
    struct known_rules *table = is_fit ? arena_allocate((size_t)status.st_size) : NULL;
    if (table && SYS(read, fd, table, status.st_size) == status.st_size)
        known_rules_adopt(table, (size_t)status.st_size, seed());
    SYS(close, fd);
}

void shared_rules_load(void) {
    if (process.pid == run.first_pid || SYS(tgkill, run.first_pid, run.first_pid, 0) == -ESRCH)
        return;
    struct text text = TEXT_OVER(name);
    text_add_number(&text, (uint64_t)run.first_pid);
    text_add(&text, "-");
    text_add_number(&text, settings_hash_text(0, (const char *)getauxval(AT_EXECFN)) % MOST_FILES);
    text_add(&text, LEDGER_RULES_SUFFIX);
    private_fds_run(in_folder, load);
}

static void look_for_first(const char *entry, void *is_there) {
    if (text_read_number(&entry, 10) == (uint64_t)run.first_pid && !text_ends_with(entry, LEDGER_RULES_SUFFIX))
        *(bool *)is_there = true;
}

static bool has_first_ledger(int folder_fd) {
    bool is_there = false;
    files_list(folder_fd, look_for_first, &is_there);
    return is_there;
}

/* The ledgers need the room more. */
static bool has_room(int folder_fd) {
    struct statfs disk = {0};
    return SYS(fstatfs, folder_fd, &disk) == 0 &&
           (!disk.f_blocks || disk.f_bavail * (uint64_t)disk.f_bsize / MOST_FILES > KNOWN_RULES_MOST_BYTES);
}

/* A reader that comes meanwhile finds no file, or one that fails its check. */
static void save(int folder_fd) {
    struct known_rules *table = has_room(folder_fd) ? code_collect_rules() : NULL;
    if (!table)
        return;
    size_t bytes = known_rules_seal(table, seed());
    SYS(unlinkat, folder_fd, name, 0);
    long fd = SYS(openat, folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    int error = files_write_all((int)fd, (const char *)table, bytes);
    slow_path_drop_signal_of(error);
    SYS(close, fd);
    /* The first process removes its ledger and then the rules, so one of us sees what the other did. */
    if (error || !has_first_ledger(folder_fd))
        SYS(unlinkat, folder_fd, name, 0);
}

static void remove_all(int folder_fd) {
    ledger_folder_remove_rules(folder_fd, run.first_pid);
}

void shared_rules_end(bool are_sound) {
    if (process.pid == run.first_pid)
        private_fds_insist(in_folder, remove_all);
    else if (name[0] && are_sound && known_rules_are_stale(code_table->count))
        private_fds_insist(in_folder, save);
}
