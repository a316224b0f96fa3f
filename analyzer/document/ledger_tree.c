#include "analyzer/document/ledger_tree.h"

#include "common/writer/ledger_json.h"

#include <glib.h>

enum { MOST_DEPTH = 16 };

struct builder {
    struct json_sink sink;
    json_t *open[MOST_DEPTH]; /* the first is the root */
    int depth;
};

static void add(struct json_sink *sink, const char *key, json_t *value) {
    const struct builder *builder = (struct builder *)sink;
    if (key)
        json_object_set_new_nocheck(builder->open[builder->depth - 1], key, value);
    else if (builder->depth)
        json_array_append_new(builder->open[builder->depth - 1], value);
}

static void open_value(struct json_sink *sink, const char *key, char bracket) {
    struct builder *builder = (struct builder *)sink;
    json_t *value = bracket == '[' ? json_array() : json_object();
    add(sink, key, value);
    g_assert(builder->depth < MOST_DEPTH);
    builder->open[builder->depth++] = value;
}

static void close_value(struct json_sink *sink) {
    ((struct builder *)sink)->depth--;
}

static void add_number(struct json_sink *sink, const char *key, int64_t number) {
    add(sink, key, json_integer(number));
}

static void add_boolean(struct json_sink *sink, const char *key, bool value) {
    add(sink, key, json_boolean(value));
}

static void add_bytes(struct json_sink *sink, const char *key, const char *bytes, size_t length) {
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)length);
    add(sink, key, json_string_nocheck(text));
}

json_t *ledger_tree_create(const struct ledger_view *view) {
    struct builder builder = {.sink = {open_value, close_value, add_number, add_boolean, add_bytes}};
    ledger_json_feed(view, &builder.sink);
    return builder.open[0];
}
