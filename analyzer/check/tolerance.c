#include "analyzer/check/tolerance.h"

#include "analyzer/base/error.h"
#include "analyzer/check/limits.h"

#include <string.h>

/* RSS moves by so much with the page cache and the layout of addresses. */
enum { DEFAULT_PERCENT = 5, RESIDENT_NOISE_BYTES = 2 << 20 };

static bool parse_value(enum unit unit, const char *text, struct tolerance *tolerance, GError **error) {
    tolerance->kind = strchr(text, '%') ? TOLERANCE_PERCENT : TOLERANCE_AMOUNT;
    if (tolerance->kind == TOLERANCE_AMOUNT)
        return limits_parse_amount(unit, text, &tolerance->amount, error);
    tolerance->percent = g_ascii_strtod(text, NULL);
    return g_regex_match_simple("^\\s*(\\d{1,9}\\.?\\d*|\\.\\d+)\\s*%\\s*$", text, G_REGEX_RAW, 0) ||
           error_set(error, "write a percentage as 5%% or 2.5%%");
}

static bool parse(struct tolerances *tolerances, const char *text, GError **error) {
    if (!strchr(text, '=')) {
        double number = g_ascii_strtod(text, NULL);
        if (!text[strspn(text, G_CSET_DIGITS ". ")] && number > 0 && number <= 100)
            return error_set(error, "it is ambiguous; write a percentage as 5%% or a size as 64B");
        return parse_value(UNIT_BYTES, text, &tolerances->general, error);
    }
    const char *value;
    const struct metric *metric = limits_split(text, &value, error);
    for (enum compared index = 0; metric && index < COMPARED; index++)
        if (baseline_metric(index) == metric)
            return parse_value(metric->unit, value, &tolerances->own[index], error);
    return metric && error_set(error, "a baseline has only peak-bytes, leak-bytes, alloc-bytes, alloc-count, "
                                      "peak-total-bytes, peak-rss-bytes and peak-pss-bytes");
}

bool tolerances_add(struct tolerances *tolerances, const char *text, GError **error) {
    if (parse(tolerances, text, error))
        return true;
    g_prefix_error(error, "--tolerance %s: ", text);
    return false;
}

int64_t tolerances_limit(const struct tolerances *tolerances, const struct baseline_program *program,
                         enum compared index, int64_t error_bytes) {
    const struct tolerance *tolerance = tolerances->own[index].kind ? &tolerances->own[index] : &tolerances->general;
    int64_t high = program->figures[index].high;
    if (baseline_metric(index)->is_total && tolerance == &tolerances->general)
        high = quantity_add(high, RESIDENT_NOISE_BYTES);
    if (tolerance->kind == TOLERANCE_UNSET)
        return quantity_add(
            high, MAX(figure_round((double)high * DEFAULT_PERCENT / 100), quantity_add(error_bytes, error_bytes)));
    if (tolerance->kind == TOLERANCE_PERCENT)
        return quantity_add(high, figure_round((double)high * tolerance->percent / 100));
    if (tolerance != &tolerances->general || index != COMPARED_ALLOC_COUNT)
        return quantity_add(high, tolerance->amount);
    /* A size stands for as many allocations of the program's mean size as fit in it. */
    int64_t mean_bytes = program->figures[COMPARED_ALLOC_BYTES].high / MAX(high, 1);
    return quantity_add(high, tolerance->amount / MAX(mean_bytes, 1));
}
