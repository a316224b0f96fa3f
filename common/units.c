#include "common/units.h"

#include "common/sys.h"

#include <stdbool.h>
#include <stddef.h>

struct unit {
    const char *names; /* lower case, each followed by a space */
    uint64_t scale;
};

#define THOUSAND UINT64_C(1000)

static const struct unit size_units[] = {
    {" b byte bytes ", 1},
    {"k kib ", UINT64_C(1) << 10},
    {"m mib ", UINT64_C(1) << 20},
    {"g gib ", UINT64_C(1) << 30},
    {"t tib ", UINT64_C(1) << 40},
    {"kb ", 1000},
    {"mb ", 1000000},
    {"gb ", 1000000000},
    {"tb ", 1000000000000},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {"ns ", 1},
    {"us \u00b5s \u03bcs ", THOUSAND},
    {"ms msec ", 1000000},
    {"s sec secs second seconds ", SECOND_NS},
    {"m min mins minute minutes ", 60 * SECOND_NS},
    {"h hour hours ", 3600 * SECOND_NS},
    {NULL, 0},
};

static const struct unit count_units[] = {{" ", 1}, {NULL, 0}};

struct number {
    unsigned __int128 digits;
    uint64_t divisor;
    const char *unit;
};

static const char *skip_blanks(const char *text) {
    while (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n')
        text++;
    return text;
}

static const char *read_number(const char *text, struct number *number) {
    *number = (struct number){.divisor = 1};
    bool fraction = false;
    int count = 0;
    for (text = skip_blanks(text);; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (*text < '0' || *text > '9')
            break;
        if (++count > 19)
            return "it has too many digits";
        number->digits = number->digits * 10 + (unsigned)(*text - '0');
        number->divisor *= fraction ? 10 : 1;
    }
    if (count == 0)
        return *text == '-' ? "it is negative" : "it does not start with a number";
    if (*text == ',')
        return "a comma is ambiguous; write 1500 or 1.5";
    number->unit = skip_blanks(text);
    return NULL;
}

static bool names_include(const char *names, const char *word) {
    while (*names) {
        const char *rest = word;
        while (*names != ' ' && *names == (*rest >= 'A' && *rest <= 'Z' ? *rest + ('a' - 'A') : *rest)) {
            names++;
            rest++;
        }
        if (*names == ' ' && !*skip_blanks(rest))
            return true;
        while (*names != ' ')
            names++;
        names++;
    }
    return false;
}

static const char *parse(const char *text, const struct unit *units, const char *bad_unit, uint64_t *value) {
    struct number number;
    const char *cause = read_number(text, &number);
    if (cause)
        return cause;
    if (number.digits == 0 && !*number.unit) {
        *value = 0;
        return NULL;
    }
    while (units->names && !names_include(units->names, number.unit))
        units++;
    if (!units->names)
        return bad_unit;
    if (units->scale == 1 && number.digits % number.divisor)
        return "it is not a whole number";
    unsigned __int128 scaled = number.digits * units->scale / number.divisor;
    if (scaled > INT64_MAX)
        return "it is too large";
    *value = (uint64_t)scaled;
    return NULL;
}

const char *units_parse_size(const char *text, uint64_t *bytes) {
    return parse(text, size_units, "its unit is not B, KB, MB, GB, KiB, MiB or GiB", bytes);
}

const char *units_parse_time(const char *text, uint64_t *time_ns) {
    return parse(text, time_units, "it needs a unit: ns, us, ms, s, min or h", time_ns);
}

const char *units_parse_count(const char *text, uint64_t *count) {
    return parse(text, count_units, "it is not a whole number", count);
}
