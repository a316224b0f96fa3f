/* The folder in which ledgers are kept. Free of malloc, stdio and locks. Errors are negated error numbers.
 *
 * A ledger is named PID-ID.ledger. Its process holds an flock on it through the mapping, so the lock goes with the
 * process image, in any pid namespace. Just before an exec, with its profile written, it becomes PID.exec.
 *
 * Beside the ledger of a run's first process lie the unwind rules that the run shares, as PID-NUMBER.rules. */
#pragma once

#include "common/text.h"
#include "include/ledger.h"

#include <limits.h>

#define LEDGER_DEFAULT_FOLDER "/dev/shm/libprof-" /* and the user's id */
#define LEDGER_SUFFIX ".ledger"
#define LEDGER_EXEC_SUFFIX ".exec"
#define LEDGER_RULES_SUFFIX ".rules"

/* Adds the folder's path: `chosen` (LIBPROF_LEDGER_DIR), or the user's own folder when that is NULL or empty. */
void ledger_folder_path(struct text *path, const char *chosen);

/* Opens it. The user's own folder is refused with -EPERM if it is a link or anybody else could write to it. */
int ledger_folder_open(const char *chosen, bool create);

/* Whether a name that starts with a pid, and goes on so, is that of such rules. */
bool ledger_folder_names_rules(const char *after_pid);

/* Removes the rules of the run that this process began. It lists the folder from where the descriptor stands. */
void ledger_folder_remove_rules(int folder_fd, int pid);

struct ledger_file {
    int fd;
    bool live; /* its process image still runs */
    uint64_t changed_unix_ns, disk_bytes;
    const char *refusal; /* why it cannot be read, or NULL; then the header is valid */
    struct ledger_header header;
};

/* Opens a ledger, if it is a regular file of this user's: -EPERM if not. The caller closes `fd`. */
int ledger_file_open(int folder_fd, const char *name, struct ledger_file *file);

/* The same for a file of another user's, who may have written anything into it. */
int ledger_file_open_of(long user, int folder_fd, const char *name, struct ledger_file *file);

/* The path that the ledger's profile is meant for. */
void ledger_file_read_output(const struct ledger_file *file, char path[PATH_MAX]);

/* Takes the right to write out and remove a dead ledger, until the descriptor that it returns is closed. -ENOENT if
 * another has done that or, unless `wait`, is doing it. */
int ledger_file_claim(int folder_fd, const char *name, bool wait);
