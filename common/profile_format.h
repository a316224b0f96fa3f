/* What the writer and the reader of profiles must agree on. */
#pragma once

#include <stdint.h>

enum { PROFILE_VERSION = 1 };

/* Room is left for a metric that adds two columns. */
#define PROFILE_MAX_COLUMN_SUM (INT64_MAX / 2)
