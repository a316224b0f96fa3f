#include "analyzer/check/limits.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/check/user_file.h"
#include "common/units.h"

#include <string.h>

static const struct user_format budget_format = {"budget", "libprof-budget", 1, 4 << 20,
                                                 (const char *[]){"format", "version", "max", "limits", NULL}};

bool limits_parse_amount(enum unit unit, const char *text, int64_t *amount, GError **error) {
    static const char *(*const parsers[])(const char *, uint64_t *) = {
        [UNIT_BYTES] = units_parse_size, [UNIT_COUNT] = units_parse_count, [UNIT_NS] = units_parse_time};
    uint64_t value = 0;
    const char *cause = parsers[unit](text, &value);
    *amount = (int64_t)value;
    return !cause || error_set(error, "bad value '%s': %s", text, cause);
}

const struct metric *limits_split(const char *text, const char **value, GError **error) {
    *value = strchr(text, '=');
    if (!*value) {
        error_set(error, "write METRIC=VALUE, as in peak-bytes=64MiB");
        return NULL;
    }
    g_autofree char *name = g_strndup(text, (size_t)((*value)++ - text));
    return metric_find(g_strstrip(name), error);
}

bool limits_add_option(GArray *limits, const char *text, GError **error) {
    const char *value;
    struct limit limit = {.metric = limits_split(text, &value, error)};
    if (!limit.metric || !limits_parse_amount(limit.metric->unit, value, &limit.max, error)) {
        g_prefix_error(error, "--max %s: ", text);
        return false;
    }
    g_array_append_val(limits, limit);
    return true;
}

static bool read_amount(const json_t *value, struct limit *limit, GError **error) {
    if (!json_is_string(value) && !json_is_number(value))
        return error_set(error, "it must be a number, or a string such as \"64MiB\"");
    g_autofree char *text = json_is_string(value)    ? g_strdup(json_string_value(value))
                            : json_is_integer(value) ? g_strdup_printf("%lld", json_integer_value(value))
                                                     : g_strdup_printf("%.17g", json_real_value(value));
    return limits_parse_amount(limit->metric->unit, text, &limit->max, error);
}

/* Adds a copy of `limit` for each metric. */
static bool read_maxima(GArray *limits, json_t *maxima, struct limit limit, GError **error) {
    if (!user_file_check_object(maxima, NULL, error))
        return false;
    for (void *at = json_object_iter(maxima); at; at = json_object_iter_next(maxima, at)) {
        if (strcmp(json_object_iter_key(at), "comment") == 0)
            continue;
        limit.metric = metric_find(json_object_iter_key(at), error);
        if (!limit.metric)
            return false;
        if (!read_amount(json_object_iter_value(at), &limit, error)) {
            g_prefix_error(error, "%s: ", limit.metric->name);
            return false;
        }
        g_array_append_val(limits, limit);
    }
    return true;
}

static bool read_name(const json_t *entry, const char *key, const char **name, GError **error) {
    const json_t *value = json_object_get(entry, key);
    if (value && !json_string_length(value))
        return error_set(error, "\"%s\" must be a name, in quotes", key);
    *name = value ? words_intern(json_string_value(value)) : NULL;
    return true;
}

static bool read_entry(GArray *limits, json_t *entry, GError **error) {
    static const char *const keys[] = {"function", "thread", "process", "optional", "max", NULL};
    const json_t *optional = json_object_get(entry, "optional");
    struct limit limit = {.optional = json_is_true(optional)};
    if (!user_file_check_object(entry, keys, error) || !read_name(entry, "function", &limit.scope.function, error) ||
        !read_name(entry, "thread", &limit.scope.thread, error) ||
        !read_name(entry, "process", &limit.scope.process, error))
        return false;
    if (optional && !json_is_boolean(optional))
        return error_set(error, "\"optional\" must be true or false");
    unsigned before = limits->len;
    if (read_maxima(limits, json_object_get(entry, "max"), limit, error))
        return limits->len > before || error_set(error, "\"max\" sets no limit");
    g_prefix_error(error, "max: ");
    return false;
}

static bool read_budget(GArray *limits, const json_t *budget, GError **error) {
    unsigned before = limits->len;
    json_t *maxima = json_object_get(budget, "max"), *entries = json_object_get(budget, "limits");
    if (maxima && !read_maxima(limits, maxima, (struct limit){0}, error)) {
        g_prefix_error(error, "max: ");
        return false;
    }
    if (entries && !json_is_array(entries))
        return error_set(error, "\"limits\" must be a list, in square brackets");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (!read_entry(limits, json_array_get(entries, i), error)) {
            g_prefix_error(error, "limits[%zu]: ", i);
            return false;
        }
    }
    return limits->len > before || error_set(error, "the budget sets no limit");
}

bool limits_add_budget(GArray *limits, const char *path, GError **error) {
    g_autoptr(json_t) budget = user_file_load(path, &budget_format, error);
    if (!budget)
        return false;
    if (read_budget(limits, budget, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}
