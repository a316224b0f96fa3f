#pragma once

#include "analyzer/view/view.h"

#include <stdio.h>

/* The profile that Go serves as /debug/pprof/NAME. With `earlier`, a view with the same names, it is the difference. */
void pprof_write_as_go(struct view *view, struct view *earlier, const char *name, FILE *out);
