#include "analyzer/check/user_file.h"

#include "analyzer/base/error.h"
#include "analyzer/base/text_file.h"
#include "analyzer/input/input.h"
#include "analyzer/profile/metric.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Parsed, a baseline takes 4 times its size, and 10 without its indentation. Nothing but brackets would take 80. */
enum { MAX_GROWTH = 16, SPARE_BYTES = 16 << 20 };

bool user_file_is_profile(const char *path) {
    /* What is taken from a pipe could not be read again. */
    g_autoptr(FILE) stream = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    return stream ? input_starts_as_profile(stream) : g_file_test(path, G_FILE_TEST_IS_DIR);
}

bool user_file_check_object(json_t *value, const char *const *keys, GError **error) {
    if (!json_is_object(value))
        return error_set(error, "%s", value ? "it must be an object, in braces" : "it is missing");
    for (void *at = json_object_iter(value); at && keys; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        if (g_strv_contains(keys, key) || strcmp(key, "comment") == 0)
            continue;
        if (g_strv_contains(keys, "max") && metric_find(key, NULL))
            return error_set(error, "%s is a metric; write {\"max\": {\"%s\": VALUE}}", key, key);
        return error_set_unknown(error, "key", key, keys);
    }
    return true;
}

static bool check_heading(json_t *root, const struct user_format *format, GError **error) {
    const json_t *name = json_object_get(root, "format"), *version = json_object_get(root, "version");
    if (name && g_strcmp0(json_string_value(name), format->format) != 0)
        return error_set(error, "not a %s: its \"format\" is \"%s\" and not \"%s\"", format->noun,
                         json_string_value(name) ?: "", format->format);
    if (version && json_integer_value(version) < 1)
        return error_set(error, "\"version\" must be a whole number, such as 1");
    if (json_integer_value(version) > format->version)
        return error_set(error, "the %s is of version %lld, and this analyzer reads up to %d; upgrade it", format->noun,
                         json_integer_value(version), format->version);
    return user_file_check_object(root, format->keys, error);
}

static size_t parsed_bytes; /* jansson's allocator takes no context */

static void *allocate_counted(size_t bytes) {
    parsed_bytes += bytes;
    return malloc(bytes);
}

struct source {
    const char *text;
    size_t read_bytes;
    bool is_too_dense;
};

static size_t feed_parser(void *buffer, size_t capacity, void *data) {
    struct source *source = data;
    source->is_too_dense = parsed_bytes > source->read_bytes * MAX_GROWTH + SPARE_BYTES;
    size_t count = source->is_too_dense ? 0 : strnlen(source->text + source->read_bytes, capacity);
    memcpy(buffer, source->text + source->read_bytes, count);
    source->read_bytes += count;
    return count;
}

json_t *user_file_load(const char *path, const struct user_format *format, GError **error) {
    g_autofree char *text = text_file_read(path, format->noun, format->most_bytes, error);
    if (!text)
        return NULL;
    json_error_t fault;
    struct source source = {.text = text};
    parsed_bytes = 0;
    json_set_alloc_funcs(allocate_counted, free);
    /* Of two equal keys, one would be dropped in silence. */
    g_autoptr(json_t) root = json_load_callback(feed_parser, &source, JSON_REJECT_DUPLICATES, &fault);
    json_set_alloc_funcs(malloc, free);
    if (root && check_heading(root, format, error))
        return g_steal_pointer(&root);
    if (!*g_strchug(text))
        error_set(error, "the file is empty");
    else if (!root && source.is_too_dense)
        error_set(error, "not a %s: parsing it would pass the limit of %d times its size", format->noun, MAX_GROWTH);
    else if (!root)
        error_set(error, "not valid JSON: line %d, column %d: %s", fault.line, fault.column, fault.text);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}
