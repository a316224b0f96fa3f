#include "preload/life/environment.h"

#include "preload/record/host.h"
#include "preload/sys/arena.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

void environment_put(char *entry) {
    size_t name_bytes = strcspn(entry, "=") + 1;
    size_t count = 0;
    for (; environ && environ[count]; count++) {
        if (!strncmp(environ[count], entry, name_bytes)) {
            environ[count] = entry;
            return;
        }
    }
    if (!environ)
        return;
    /* Some runtimes look for the auxiliary vector behind the environment, so that is copied too. */
    extern void *stack_end __asm__("__libc_stack_end");
    const uintptr_t *vector = (const uintptr_t *)(environ + count + 1);
    size_t words = 0;
    while ((void *)environ > stack_end && vector[words] != AT_NULL)
        words += 2;
    char **entries = arena_map((count + 2 + words + 2) * sizeof(char *));
    if (!entries)
        return;
    memcpy(entries, environ, count * sizeof(char *));
    entries[count] = entry;
    memcpy(entries + count + 2, vector, words * sizeof(*vector));
    host.environment = (struct range){(uintptr_t)entries, (uintptr_t)(entries + count + 1)};
    environ = entries;
}
