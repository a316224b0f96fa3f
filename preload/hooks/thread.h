#pragma once

#include <stdbool.h>

/* Whether a new thread has yet to fetch its routine from the library's state. */
bool thread_is_being_launched(void);
