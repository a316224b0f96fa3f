#include "analyzer/document/edit.h"

#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/base/json.h"
#include "analyzer/document/document.h"

static bool write_root(void *root, FILE *out, GError **error G_GNUC_UNUSED) {
    json_dumpf(root, out, JSON_COMPACT);
    fputc('\n', out);
    return true;
}

bool edit_profile(const char *path, process_editor *editor, const void *data, GError **error) {
    g_autoptr(FILE) stream = document_open(path, error);
    g_autoptr(Document) document = stream ? document_parse(stream, path, error) : NULL;
    if (!document)
        return false;
    g_autoptr(json_t) root = json_deep_copy(document->root);
    return !editor(json_array_get(json_object_get(root, "processes"), 0), data) ||
           destination_rewrite(path, stream, write_root, root, error);
}

struct addition {
    FILE *stream;
    long kept_bytes;
    const char *key;
    const json_t *value;
};

static bool write_with_key(void *data, FILE *out, GError **error) {
    const struct addition *addition = data;
    char chunk[BUFSIZ];
    rewind(addition->stream);
    for (size_t left = (size_t)addition->kept_bytes, count; left; left -= count) {
        if (!(count = fread(chunk, 1, MIN(left, sizeof(chunk)), addition->stream)))
            return error_set(error, "the profile changed while it was read");
        fwrite(chunk, 1, count, out);
    }
    fprintf(out, ",\n\"%s\":", addition->key);
    json_dumpf(addition->value, out, JSON_COMPACT);
    fputs("}]}\n", out);
    return true;
}

/* Where the brace is that closes the process, or -1. */
static long find_end_of_process(FILE *stream) {
    long at = fseek(stream, 0, SEEK_END) == 0 ? ftell(stream) : 0;
    for (const char *closers = "}]}"; *closers;) {
        int byte = fseek(stream, --at, SEEK_SET) == 0 ? fgetc(stream) : EOF;
        if (byte != *closers && !g_ascii_isspace(byte))
            return -1;
        closers += byte == *closers;
    }
    return at;
}

bool edit_add_key(const char *path, const char *key, const json_t *value, GError **error) {
    g_autoptr(FILE) stream = document_open(path, error);
    if (!stream)
        return false;
    struct addition addition = {stream, find_end_of_process(stream), key, value};
    return addition.kept_bytes < 0 ? error_set(error, "%s does not end as a profile does", path)
                                   : destination_rewrite(path, stream, write_with_key, &addition, error);
}

static bool set_user(json_t *process, const void *rights) {
    return json_object_set_new(process, "uid", json_integer(rights_user(rights))) == 0;
}

bool edit_mark_rights(const char *path, const struct rights *rights, GError **error) {
    return !rights || edit_profile(path, set_user, rights, error);
}
