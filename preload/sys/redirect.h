/* Leads look-ups that go straight to glibc to our wrappers: those of a library loaded with RTLD_DEEPBIND, of dlsym with
 * a handle or RTLD_NEXT, and so of ctypes and its like. */
#pragma once

#include "preload/sys/real.h"

#include <link.h>

struct redirection {
    const struct real *real;
    void *wrapper;
};

/* Changes the value of each of the module's dynamic symbols that is one of the real functions, under any public name.
 * What is bound already stays as it is, so call it once they have all been resolved. */
void redirect_symbols(const struct link_map *module, const ElfW(Phdr) * segments, size_t segment_count,
                      const struct redirection *redirections, size_t count);
