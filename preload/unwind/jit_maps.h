/* What the files that a JIT maps say about its code. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For a wrapper that has passed the gate, after a successful mmap of a file by the code at `caller`.
 * It writes down the path of a jitdump, which a JIT maps to announce it, and remembers second copies of code. */
void jit_maps_note(const void *start, size_t length, int protection, int fd, uint64_t offset, const void *caller);

/* V8 maps its built-in functions again, near the code that it generates. For a readable address in such a copy, this
 * is the same place in the module; else 0. Needs the cold lock. */
uintptr_t jit_maps_original(uintptr_t address);
