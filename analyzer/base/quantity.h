/* Amounts, and how people read them. */
#pragma once

#include <stdint.h>

enum unit { UNIT_BYTES, UNIT_COUNT, UNIT_NS };

/* Returned by value, so that `quantity_format(...).text` can be an argument of printf. */
struct quantity {
    char text[32];
};

/* "512 B", "1.50 MiB"; "12,345"; "250 us", "48.5 s". Three digits for sizes and times; negative values keep a sign. */
struct quantity quantity_format(enum unit unit, int64_t value);

/* "?" for a negative value. */
static inline struct quantity quantity_or_unknown(enum unit unit, int64_t value) {
    return value < 0 ? (struct quantity){"?"} : quantity_format(unit, value);
}

#define BYTES_TEXT(value) (quantity_format(UNIT_BYTES, value).text)
#define COUNT_TEXT(value) (quantity_format(UNIT_COUNT, value).text)
#define TIME_TEXT(value) (quantity_format(UNIT_NS, value).text)

/* "1.052 s": a moment of the run, to the millisecond, as --from takes it. */
struct quantity quantity_moment(int64_t time_ns);

#define MOMENT_TEXT(time_ns) (quantity_moment(time_ns).text)

/* "97%", "0.4%", "<0.1%". Says 100% only of the whole. */
struct quantity quantity_share(int64_t part, int64_t whole);

#define SHARE_TEXT(part, whole) (quantity_share(part, whole).text)

/* Stops at the ends of the range instead of wrapping. */
static inline int64_t quantity_add(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return b > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

/* value * part / whole, for 0 <= part <= whole; 0 when whole is. */
static inline int64_t quantity_scale(int64_t value, int64_t part, int64_t whole) {
    return whole ? (int64_t)((__int128)value * part / whole) : 0;
}

/* For sorting with the largest first. */
static inline int quantity_descending(int64_t a, int64_t b) {
    return (a < b) - (a > b);
}
