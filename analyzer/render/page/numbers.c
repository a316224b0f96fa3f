#include "analyzer/render/page/numbers.h"

/* No UTF-8 has this byte, so no name can pass for a list. */
static const char LIST_TAG = '\xff';

GString *numbers_create(void) {
    return g_string_new_len(&LIST_TAG, 1);
}

void numbers_add(GString *numbers, int64_t number) {
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    char digits[sizeof("18446744073709551615")];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (numbers->len > 1)
        g_string_append_c(numbers, ',');
    if (number < 0)
        g_string_append_c(numbers, '-');
    while (count)
        g_string_append_c(numbers, digits[--count]);
}

json_t *numbers_finish(GString *numbers) {
    json_t *list = json_stringn_nocheck(numbers->str, numbers->len);
    g_string_free(numbers, TRUE);
    return list;
}

static int append(const char *bytes, size_t size, void *text) {
    g_string_append_len(text, bytes, (gssize)size);
    return 0;
}

static void dump(json_t *value, GString *text) {
    const char *key;
    size_t count = 0;
    json_t *member;
    if (json_is_object(value)) {
        g_string_append_c(text, '{');
        json_object_foreach(value, key, member) {
            json_t *name = json_string_nocheck(key);
            dump(name, g_string_append(text, count++ ? "," : ""));
            json_decref(name);
            dump(member, g_string_append_c(text, ':'));
        }
        g_string_append_c(text, '}');
    } else if (json_is_array(value)) {
        g_string_append_c(text, '[');
        json_array_foreach(value, count, member) {
            dump(member, g_string_append(text, count ? "," : ""));
        }
        g_string_append_c(text, ']');
    } else if (json_is_string(value) && *json_string_value(value) == LIST_TAG) {
        g_string_append_c(text, '[');
        append(json_string_value(value) + 1, json_string_length(value) - 1, text);
        g_string_append_c(text, ']');
    } else {
        json_dump_callback(value, append, text, JSON_ENCODE_ANY);
    }
}

GString *numbers_dump(json_t *data) {
    GString *text = g_string_new(NULL);
    dump(data, text);
    return text;
}
