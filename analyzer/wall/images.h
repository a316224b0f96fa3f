/* The ELF files that another process has loaded, in whatever mount namespace, and also if they have been deleted. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

bool images_read(int tid, uint64_t address, void *bytes, size_t size);

/* The file whose header is at `start`, for the caller to end; or NULL. If no path leads to it, it is pieced together
 * from memory, with no sections; `*buffer` is then for the caller to free after it. */
Elf *images_open(int tid, const char *path, uint64_t start, void **buffer);
