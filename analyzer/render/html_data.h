#pragma once

#include "analyzer/model/view.h"

/* The stacks of every metric, as `Profile` in web/types.js describes them. With `before`, which may be NULL, each
 * stack has both values. */
json_t *html_data(struct view *before, struct view *view);
