/* Finds the loaded ELF object that holds an address. It takes no lock, so a hook or a signal handler may use it. */
#pragma once

#include "preload/sys/arena.h"

#include <link.h>

struct object {
    struct link_map *map;
    struct range range;
    const void *unwind_index; /* its .eh_frame_hdr, or NULL */
};

/* Call once, first. It takes the loader's lock. */
void objects_init(void);

bool objects_find(uintptr_t address, struct object *object);

/* It reads nothing of the module, which another thread may be unmapping. */
bool objects_is_at(const struct link_map *map, uintptr_t address);

/* The span of the object that holds this address, or an empty one. */
struct range objects_range_of(uintptr_t address);

/* Its program headers, or NULL. */
const ElfW(Phdr) * objects_segments(const struct object *object, size_t *count);

/* Whether it has a dynamic symbol whose name ends so. */
bool objects_mentions(const struct object *object, const char *name);
