/* The ledger's frame for a place in a code object. The caller holds the GIL. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `index` counts instructions. With `is_wary`, the object may be half made. MARKER_UNKNOWN if it has no frame. */
uint32_t lines_frame(const char *code, uint32_t index, bool is_wary);

/* Whether that many bytes can be loaded from there. Without `is_wary`, only NULL cannot. */
bool lines_can_read(const void *address, size_t size, bool is_wary);

#define PYTHON_FIELD(type, object, offset) (*(const __typeof__(type) *)((const char *)(object) + (offset)))
