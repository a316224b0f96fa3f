#include "analyzer/document/edit.h"

#include "analyzer/base/destination.h"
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

static bool set_user(json_t *process, const void *rights) {
    return json_object_set_new(process, "uid", json_integer(rights_user(rights))) == 0;
}

bool edit_mark_rights(const char *path, const struct rights *rights, GError **error) {
    return !rights || edit_profile(path, set_user, rights, error);
}
