/* One line of progress on stderr, shown only on a terminal and only once the work has taken a while. */
#pragma once

#include <stddef.h>

/* Cheap enough to call for each item. `total` is 0 when it is not known. */
void progress_show(const char *activity, size_t done, size_t total);

/* Removes the line. Call it before writing to the terminal. */
void progress_clear(void);

/* Removes the line and shows no more, for when other output shares the terminal. */
void progress_stop(void);
