#pragma once

#include "analyzer/model/view.h"

#include <stdio.h>

/* A flame graph of the view's metric. With `before`, which may be NULL, colours show what changed since. */
void svg_write(struct view *before, struct view *view, FILE *out);
