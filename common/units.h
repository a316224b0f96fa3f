/* Sizes and times as people type them. Free of malloc, stdio and the locale: a hook may call these. */
#pragma once

#include <stdint.h>

/* Each returns NULL and sets the value, or returns the cause as a static phrase. Results fit an int64_t. */

/* "4096", "64MiB", "64 mb", "1.5G". KB, MB and GB are powers of 1000; K, M, G, KiB, MiB and GiB of 1024. */
const char *units_parse_size(const char *text, uint64_t *bytes);

/* "250ms", "2 s", "1.5min". Only zero may go without a unit. */
const char *units_parse_time(const char *text, uint64_t *time_ns);

/* A whole number with no unit. */
const char *units_parse_count(const char *text, uint64_t *count);
