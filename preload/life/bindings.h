/* Patches GOT entries on attach, so that calls between modules reach the exported wrappers, and restores them on
 * detach. The heap's functions are left out: their entry points are patched instead. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Finds what each wrapper stands for. Call it once; it takes the loader's lock. */
void bindings_init(void);

/* Each changes the words that the loader has filled in, and the symbols from which it will fill in more. A function
 * whose name is in `compared`, between spaces, keeps its address, and only calls through the linkage table are
 * redirected. They keep modules from being unloaded meanwhile, unless the caller is the only thread. */
void bindings_redirect(const char *compared);
void bindings_restore(bool is_alone);

/* For the start. Binds the chosen modules' references to what `supply` gives for their names, unless that is 0. */
void bindings_supply(bool (*is_supplied)(const struct link_map *map), uintptr_t (*supply)(const char *name));
