#include "preload/life/foreign.h"

#include "common/sys.h"
#include "common/text.h"
#include "preload/life/image.h"
#include "preload/life/settings.h"
#include "preload/record/host.h"
#include "preload/record/unprofiled.h"

#include <alloca.h>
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

static bool preloads_us(const char *entry) {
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

static enum program_kind inspect(const struct foreign *program) {
    char interpreter[PROGRAM_LINE_BYTES];
    char link[40];
    if (*program->path)
        return program->searches && !strchr(program->path, '/')
                   ? inspect_in_path(program->path, interpreter)
                   : program_inspect(program->folder_fd, program->path, interpreter);
    struct text text = TEXT_OVER(link);
    text_add(&text, "/proc/thread-self/fd/");
    text_add_number(&text, (uint64_t)program->folder_fd);
    return program_inspect(AT_FDCWD, link, interpreter);
}

size_t foreign_inspect(struct foreign *program) {
    size_t count = 0;
    size_t text_bytes = 0;
    /* For a bad pointer, the real call has its own answer. */
    if (!host.library_name || !arena_is_readable((uintptr_t)program->path) ||
        !arena_is_readable((uintptr_t)program->environment))
        return 0;
    for (; program->environment[count]; count++)
        text_bytes += preloads_us(program->environment[count]) ? strlen(program->environment[count]) + 1 : 0;
    program->kind = text_bytes ? inspect(program) : PROGRAM_USUAL;
    return program->kind > PROGRAM_STATIC ? (count + 1) * sizeof(char *) + text_bytes : 0;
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

char *const *foreign_environment(const struct foreign *program, void *room) {
    size_t count = 0;
    while (program->environment[count])
        count++;
    char **entries = room;
    char *copy = (char *)(entries + count + 1);
    for (char *const *entry = program->environment; *entry; entry++) {
        char *end = preloads_us(*entry) ? copy_without_us(*entry, copy) : NULL;
        if (end != copy)
            *entries++ = end ? copy : *entry;
        copy = end ?: copy;
    }
    *entries = NULL;
    return room;
}

void foreign_count(const struct foreign *program, int change) {
    if (settings.children && image_start())
        unprofiled_count(program->path, program->kind == PROGRAM_OTHER_LIBC ? UNPROFILED_LIBC : UNPROFILED_CPU, change);
}
