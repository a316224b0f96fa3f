/* The ledger's frame for a place in a code object. The caller holds the GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `index` counts instructions. With `is_wary`, the object may be half made. MARKER_UNKNOWN if it has no frame. */
uint32_t lines_frame(const char *code, uint32_t index, bool is_wary);
