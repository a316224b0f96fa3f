#include "analyzer/redirect/shapes.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"

#include <string.h>

#define NAME_AND_ARGUMENTS "\\G[\\s,;]*([^\\s(),;]+)\\s*\\(([^()]*)\\)[\\s,;]*"

/* A pasted prototype has a type before each name. */
static const char *last_word(char *argument) {
    const char *word = g_strchomp(argument) + strlen(argument);
    while (word > argument && (g_ascii_isalnum(word[-1]) || word[-1] == '_'))
        word--;
    return word;
}

const char *shapes_parse(const char *arguments, struct plan_shape *shape) {
    static const char *const names[] = {"size", "count", "block", "out"};
    uint8_t *const fields[] = {&shape->size, &shape->count, &shape->block, &shape->out};
    g_auto(GStrv) words = g_strsplit(arguments, ",", 0);
    *shape = (struct plan_shape){0};
    for (unsigned i = 0; words[i]; i++) {
        for (size_t field = 0; field < G_N_ELEMENTS(names); field++) {
            if (g_ascii_strcasecmp(last_word(words[i]), names[field]) != 0)
                continue;
            if (*fields[field] || i >= PLAN_ARGUMENTS)
                return *fields[field] ? "two arguments have one name" : "only the first six arguments can be named";
            *fields[field] = (uint8_t)(i + 1);
        }
    }
    if (!shape->size && (shape->count || shape->out || !shape->block))
        return "call one argument size, if it allocates, or block, if it frees";
    return NULL;
}

static bool parse_value(const char *value, GArray *pools, GError **error) {
    g_autoptr(GRegex) regex = g_regex_new(NAME_AND_ARGUMENTS, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    for (g_regex_match(regex, value, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_autofree char *arguments = g_match_info_fetch(match, 2);
        struct pool_function function = {.name = words_intern_exact(name)};
        const char *cause = shapes_parse(arguments, &function.shape);
        if (cause)
            return error_set(error, "--allocator '%s(%s)': %s", name, arguments, cause);
        g_array_append_val(pools, function);
        g_match_info_fetch_pos(match, 0, NULL, &end);
    }
    return (end && !value[end]) ||
           error_set(error, "--allocator '%s': write it like 'pool_get(pool, size), pool_put(pool, block)'", value);
}

GArray *shapes_parse_pools(char *const *values, GError **error) {
    g_autoptr(GArray) pools = g_array_new(FALSE, FALSE, sizeof(struct pool_function));
    for (; values && *values; values++)
        if (!parse_value(*values, pools, error))
            return NULL;
    return g_steal_pointer(&pools);
}
