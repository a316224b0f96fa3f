#include "analyzer/base/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static struct quantity format_count(int64_t value) {
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRId64, value);
    struct quantity result = {{0}};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > (value < 0) && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

static struct quantity format_scaled(int64_t value, double step, const char *const *names) {
    double scaled = (double)value;
    int index = 0;
    for (; names[index + 1] && fabs(scaled) >= step - 0.5; index++)
        scaled /= step;
    int decimals = index == 0 ? 0 : (fabs(scaled) < 99.95) + (fabs(scaled) < 9.995);
    struct quantity result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, scaled, names[index]);
    return result;
}

struct quantity quantity_format(enum unit unit, int64_t value) {
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    if (unit == UNIT_COUNT || (unit == UNIT_NS && value == 0))
        return format_count(value);
    return unit == UNIT_BYTES ? format_scaled(value, 1024, sizes) : format_scaled(value, 1000, times);
}

struct quantity quantity_share(int64_t part, int64_t whole) {
    double percent = whole > 0 ? 100.0 * (double)part / (double)whole : 0;
    struct quantity result = {"<0.1%"};
    if (part < whole && percent > 99)
        percent = fmin(percent, 99.9);
    int decimals = (percent > 0 && percent < 0.95) || (percent >= 99.5 && percent < 100);
    if (percent <= 0 || percent >= 0.05)
        snprintf(result.text, sizeof(result.text), "%.*f%%", decimals, percent);
    return result;
}

struct quantity quantity_moment(int64_t time_ns) {
    struct quantity moment;
    long long time_ms = time_ns / 1000000;
    snprintf(moment.text, sizeof(moment.text), "%lld.%03lld s", time_ms / 1000, time_ms % 1000);
    return moment;
}
