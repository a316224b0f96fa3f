#pragma once

#include "analyzer/view/view.h"

/* Rows in a list: --top, or else `usual`. */
static inline unsigned text_limit(const struct view *view, unsigned usual) {
    return view->options.top ? (unsigned)view->options.top : usual;
}
