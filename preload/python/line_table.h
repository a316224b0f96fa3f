/* Decodes a code object's table of lines. The caller holds the GIL.
 *
 * The table holds steps, so it can only be read from its start. A search leaves marks on its way, and a later one goes
 * on from the nearest. The analyzer cannot do this, since the object may be gone by then, and a copy costs as much. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `index` counts instructions. With `is_wary`, the object may be half made. 0 if the line is not known. */
uint32_t line_table_find(const char *code, uint32_t index, bool is_wary);
