#include "preload/life/foreign.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"
#include "preload/life/environment.h"
#include "preload/life/image.h"
#include "preload/life/run.h"
#include "preload/life/settings.h"
#include "preload/state/host.h"
#include "preload/state/unprofiled.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

static bool is_ours(const char *path, size_t length) {
    const char *const names[] = {host.library_name, "libopagent.so.1"};
    const char *slash = memrchr(path, '/', length);
    size_t name_at = slash ? (size_t)(slash + 1 - path) : 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length - name_at && !memcmp(path + name_at, names[i], length - name_at))
            return true;
    return false;
}

bool foreign_preloads_us(const char *entry) {
    return !strncmp(entry, PRELOAD, strlen(PRELOAD)) && strstr(entry, host.library_name);
}

static enum program_kind inspect_in_path(const char *name, char interpreter[PROGRAM_LINE_BYTES]) {
    const char *folders = settings_variable("PATH") ?: "/bin:/usr/bin";
    size_t capacity = MIN(strlen(folders) + strlen(name) + 2, (size_t)PATH_MAX);
    char *candidate = alloca(capacity);
    for (size_t length;; folders += length + 1) {
        struct text path = text_over(candidate, capacity);
        length = strcspn(folders, ":");
        text_add_bytes(&path, folders, length);
        text_add(&path, length ? "/" : "");
        text_add(&path, name);
        if (SYS(faccessat, AT_FDCWD, candidate, X_OK) == 0)
            return program_inspect(AT_FDCWD, candidate, interpreter);
        if (!folders[length])
            return PROGRAM_USUAL;
    }
}

/* The host's descriptor may not be in this thread's table. */
static enum program_kind inspect_at(int fd, const char *name, char interpreter[PROGRAM_LINE_BYTES]) {
    size_t capacity = strnlen(name, PATH_MAX) + 40;
    struct text path = text_over(alloca(capacity), capacity);
    text_add(&path, "/proc/self/fd/");
    text_add_number(&path, (uint64_t)fd);
    text_add(&path, *name ? "/" : "");
    text_add(&path, name);
    return program_inspect(AT_FDCWD, path.bytes, interpreter);
}

static long inspect_file(void *argument) {
    const struct foreign *program = argument;
    char interpreter[PROGRAM_LINE_BYTES];
    enum program_kind kind;
    if (program->folder_fd != AT_FDCWD && *program->path != '/')
        kind = inspect_at(program->folder_fd, program->path, interpreter);
    else if (program->searches && !strchr(program->path, '/'))
        kind = inspect_in_path(program->path, interpreter);
    else
        kind = program_inspect(AT_FDCWD, program->path, interpreter);
    return kind == PROGRAM_UNREAD ? -EMFILE : (long)kind;
}

static enum program_kind inspect(struct foreign *program) {
    long kind = private_fds_insist(inspect_file, program);
    return kind < 0 ? PROGRAM_UNREAD : (enum program_kind)kind;
}

/* The loader takes the last of two entries with one name. */
static const char *find_entry(char *const *environment, const char *name) {
    const char *found = NULL;
    for (; environment && *environment; environment++)
        found = strncmp(*environment, name, strlen(name)) ? found : *environment;
    return found;
}

static size_t room_bytes(char *const *environment) {
    size_t bytes = sizeof(char *);
    for (; environment && *environment; environment++)
        bytes += sizeof(char *) + (strncmp(*environment, PRELOAD, strlen(PRELOAD)) ? 0 : strlen(*environment) + 1);
    return bytes;
}

/* After a chroot the loader would complain of a library that is not there. */
static bool can_lend(void) {
    return *environment_to_lend() && !strpbrk(host.library_path, ": ") &&
           SYS(faccessat, AT_FDCWD, host.library_path, R_OK) == 0;
}

size_t foreign_inspect(struct foreign *program, bool may_change) {
    static const enum unprofiled_cause causes[] = {
        [PROGRAM_USUAL] = UNPROFILED_ENVIRONMENT, [PROGRAM_PRIVILEGED] = UNPROFILED_PRIVILEGED,
        [PROGRAM_STATIC] = UNPROFILED_STATIC,     [PROGRAM_OTHER_CPU] = UNPROFILED_CPU,
        [PROGRAM_OTHER_LIBC] = UNPROFILED_LIBC,   [PROGRAM_UNREAD] = UNPROFILED_UNREAD,
    };
    char *const *environment = program->environment;
    /* For a bad pointer, the real call has its own answer. */
    if (!host.library_name || SYS(faccessat, AT_FDCWD, program->path, F_OK) == -EFAULT ||
        (environment && !arena_is_readable((uintptr_t)environment)))
        return 0;
    bool has_us = foreign_preloads_us(find_entry(environment, PRELOAD) ?: "");
    if (!has_us && (!settings.children || !host.is_preloaded))
        return 0;
    enum program_kind kind = inspect(program);
    kind = kind == PROGRAM_UNREAD && !may_change ? PROGRAM_USUAL : kind;
    bool is_set_up =
        has_us && (find_entry(environment, RUN_VARIABLE "=") || find_entry(environment, "LIBPROF_OUTPUT="));
    if (may_change && has_us && kind > PROGRAM_STATIC)
        program->change = FOREIGN_WITHDRAW;
    else if (may_change && !is_set_up && kind == PROGRAM_USUAL && can_lend())
        program->change = FOREIGN_LEND;
    program->is_unprofiled = kind != PROGRAM_USUAL || (!has_us && program->change != FOREIGN_LEND);
    program->cause = causes[kind];
    size_t lent_bytes =
        room_bytes(environment_to_lend()) + 2 * sizeof(char *) + sizeof(PRELOAD ":") + strlen(host.library_path);
    return program->change ? room_bytes(environment) + lent_bytes : 0;
}

/* Returns the end of the copy, which is at its start if no library is left. */
static char *copy_without_us(const char *entry, char *copy) {
    struct text text = text_over(copy, strlen(entry) + 1);
    for (const char *path = entry + strlen(PRELOAD); *(path += strspn(path, ": ")); path += strcspn(path, ": ")) {
        if (is_ours(path, strcspn(path, ": ")))
            continue;
        text_add(&text, text.length ? ":" : PRELOAD);
        text_add_bytes(&text, path, strcspn(path, ": "));
    }
    return text.length ? copy + text.length + 1 : copy;
}

static size_t count_entries(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static void withdraw(char *const *environment, char **entries) {
    char *copy = (char *)(entries + count_entries(environment) + 1);
    for (; *environment; environment++) {
        char *end = foreign_preloads_us(*environment) ? copy_without_us(*environment, copy) : NULL;
        if (end != copy)
            *entries++ = end ? copy : *environment;
        copy = end ?: copy;
    }
    *entries = NULL;
}

/* The program's own entries stay as they are, and the library in the child takes out the rest. */
static void lend(char *const *environment, char **entries) {
    size_t own_count = count_entries(environment);
    size_t lent_count = find_entry(environment, RUN_VARIABLE "=") ? 0 : count_entries(environment_to_lend());
    const char *preload = find_entry(environment, PRELOAD) ?: PRELOAD;
    struct text text =
        text_over((char *)(entries + own_count + lent_count + 3), strlen(preload) + strlen(host.library_path) + 2);
    text_add(&text, PRELOAD);
    text_add(&text, foreign_preloads_us(preload) ? "" : host.library_path);
    text_add(&text, ":");
    text_add(&text, preload + strlen(PRELOAD));
    for (size_t i = 0; i < own_count; i++)
        *entries++ = environment[i];
    *entries++ = ENVIRONMENT_LENT;
    *entries++ = text.bytes;
    for (size_t i = 0; i < lent_count; i++)
        *entries++ = environment_to_lend()[i];
    *entries = NULL;
}

char *const *foreign_environment(const struct foreign *program, void *room) {
    (program->change == FOREIGN_LEND ? lend : withdraw)(program->environment, room);
    return room;
}

void foreign_count(const struct foreign *program, int change) {
    if (program->is_unprofiled && settings.children && image_start())
        unprofiled_count(program->path, program->cause, change);
}
