#include "analyzer/check/user_file.h"

#include "analyzer/base/error.h"
#include "analyzer/input/input.h"
#include "analyzer/model/metric.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FILE_BYTES = 64 << 20, CHUNK_BYTES = 4096 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *read_all(FILE *stream, GString *text) {
    char chunk[CHUNK_BYTES];
    for (size_t count; (count = fread(chunk, 1, sizeof(chunk), stream));) {
        if (memchr(chunk, '\0', count))
            return "it is not UTF-8 text; if it is UTF-16, save it as UTF-8";
        if (text->len + count > MAX_FILE_BYTES)
            return "it is larger than the limit of 64 MiB";
        g_string_append_len(text, chunk, (gssize)count);
    }
    return ferror(stream) ? g_strerror(errno) : NULL;
}

char *user_file_read(const char *path, GError **error) {
    g_autoptr(FILE) stream = fopen(path, "re");
    const char *cause = stream ? NULL : g_strerror(errno);
    g_autoptr(GString) text = g_string_new(NULL);
    if (stream)
        cause = read_all(stream, text);
    if (cause) {
        error_set(error, "%s: %s", path, cause);
        return NULL;
    }
    return g_strdup(text->str + (g_str_has_prefix(text->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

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

json_t *user_file_load(const char *path, const struct user_format *format, GError **error) {
    g_autofree char *text = user_file_read(path, error);
    if (!text)
        return NULL;
    json_error_t fault;
    /* Of two equal keys, one would be dropped in silence. */
    g_autoptr(json_t) root = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    if (root && check_heading(root, format, error))
        return g_steal_pointer(&root);
    if (!*g_strchug(text))
        error_set(error, "the file is empty");
    else if (!root)
        error_set(error, "not valid JSON: line %d, column %d: %s", fault.line, fault.column, fault.text);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}
