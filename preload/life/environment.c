#include "preload/life/environment.h"

#include "preload/life/settings.h"
#include "preload/state/host.h"
#include "preload/sys/arena.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "LIBPROF_"

enum { MAX_KEPT = 32 };

/* Copies, since a program may write its title over the originals. */
static struct {
    char *entries[MAX_KEPT + 1];
    size_t count, used_bytes;
    char text[4 * PATH_MAX];
} kept;

static bool has_name_of(const char *entry, const char *other) {
    return *other && !strncmp(entry, other, strcspn(other, "=") + 1);
}

static void keep(const char *entry) {
    size_t size = strlen(entry) + 1;
    if (settings.children != CHILDREN_ALL || strncmp(entry, PREFIX, strlen(PREFIX)) != 0 ||
        !strcmp(entry, ENVIRONMENT_LENT) || kept.count == MAX_KEPT || size > sizeof(kept.text) - kept.used_bytes)
        return;
    kept.entries[kept.count++] = memcpy(kept.text + kept.used_bytes, entry, size);
    kept.used_bytes += size;
}

char *const *environment_to_lend(void) {
    return kept.entries;
}

static char **find_marker(char **entries) {
    while (*entries && strcmp(*entries, ENVIRONMENT_LENT) != 0)
        entries++;
    return entries;
}

/* A library's constructor may have added its own after the marker. */
static bool is_lent(char *const *entry, char *const *marker) {
    return entry >= marker && (has_name_of(*entry, "LD_PRELOAD=") || !strncmp(*entry, PREFIX, strlen(PREFIX)));
}

/* Go reads the list that the kernel made, and passes over empty entries. */
static void blank_first_list(void) {
    char *const *end_of_arguments = host.arguments;
    while (*end_of_arguments)
        end_of_arguments++;
    for (char **marker = find_marker((char **)end_of_arguments + 1), **entry = marker; *entry; entry++)
        *entry = is_lent(entry, marker) ? "" : *entry;
}

/* Some runtimes look for the auxiliary vector behind the environment, so that is copied too. */
static void replace(size_t count, char *added) {
    extern void *stack_end __asm__("__libc_stack_end");
    const uintptr_t *vector = (const uintptr_t *)(environ + count + 1);
    size_t words = 0;
    while ((void *)environ > stack_end && vector[words] != AT_NULL)
        words += 2;
    char **entries = arena_map((count + 2 + words + 2) * sizeof(char *));
    if (!entries)
        return;
    char **end = entries;
    char **marker = find_marker(environ);
    for (char **entry = environ; *entry; entry++)
        if (!is_lent(entry, marker))
            *end++ = *entry;
    if (added)
        *end++ = added;
    memcpy(end + 1, vector, words * sizeof(*vector));
    host.environment = (struct range){(uintptr_t)entries, (uintptr_t)end};
    environ = entries;
    if (*marker && host.go_entry)
        blank_first_list();
}

void environment_prepare(char *entry) {
    size_t count = 0;
    bool is_new = *entry;
    for (; environ && environ[count]; count++) {
        if (has_name_of(environ[count], entry)) {
            environ[count] = entry;
            is_new = false;
        }
        keep(environ[count]);
    }
    if (is_new)
        keep(entry);
    if (environ && (is_new || *find_marker(environ)))
        replace(count, is_new ? entry : NULL);
}
