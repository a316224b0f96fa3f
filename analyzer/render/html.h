#pragma once

#include "analyzer/model/view.h"

#include <stdio.h>

/* A page that compares two profiles. `text` is shown where scripts are blocked. */
void html_write_comparison(struct view *before, struct view *after, const char *text, FILE *out);
