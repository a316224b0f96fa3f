#pragma once

#include <stdbool.h>

/* An interned label as it may stand in a folded line, whose syntax has no escapes. `last`: it ends the stack. */
const char *folded_label(const char *label, bool last);
