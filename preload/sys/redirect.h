/* Leads look-ups that go straight to a module to our wrappers: those of a library loaded with RTLD_DEEPBIND, of dlsym
 * with a handle or RTLD_NEXT, and so of ctypes and its like. */
#pragma once

#include "preload/sys/arena.h"

#include <link.h>

/* Returns what is to stand for the function of this name, which may be the function itself. */
typedef uintptr_t redirect_chooser(uintptr_t function, const char *name, const void *context);

/* Changes the values of the module's dynamic symbols. What is bound already stays as it is. */
void redirect_symbols(const struct link_map *module, const ElfW(Phdr) * segments, size_t segment_count,
                      redirect_chooser *choose, const void *context);

struct range redirect_symbol_table(const ElfW(Dyn) * entries, uintptr_t bias);

/* -1 unless the range lies in one segment. */
int redirect_protection_of(struct range range, uintptr_t bias, const ElfW(Phdr) * segment, size_t count);
