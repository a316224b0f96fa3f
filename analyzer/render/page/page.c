/* The report as one page. Its data is JSON, gzipped and in base64, so no name can be taken for markup. */
#include "analyzer/base/progress.h"
#include "analyzer/render/diff_formats.h"
#include "analyzer/render/export.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/gzip.h"
#include "analyzer/render/page/assets.h"
#include "analyzer/render/page/data.h"

#include <stdlib.h>
#include <string.h>

static char *data_element(json_t *data) {
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    g_autoptr(GByteArray) packed = gzip_compress(text, strlen(text));
    g_autofree char *base64 = g_base64_encode(packed->data, packed->len);
    return g_strconcat("<script id=\"data\" type=\"application/gzip\">", base64, "</script>", NULL);
}

/* The page's policy lets only this script run. */
static char *script_hash(void) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, page_js, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

static gboolean fill_slot(const GMatchInfo *match, GString *page, void *slots) {
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_string_append(page, g_hash_table_lookup(slots, name));
    return false;
}

/* `text` is shown where scripts are blocked. */
static void write_page(struct view *view, json_t *data, const char *text, FILE *out) {
    g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_hash_table_insert(slots, "title", g_markup_printf_escaped("%s · libprof", export_process(view)->program));
    g_hash_table_insert(slots, "text", g_markup_escape_text(text, -1));
    g_hash_table_insert(slots, "data", data_element(data));
    g_hash_table_insert(slots, "style", g_strdup_printf("<style>%s</style>", page_css));
    g_hash_table_insert(slots, "script", g_strdup_printf("<script type=\"module\">%s</script>", page_js));
    g_hash_table_insert(slots, "script_hash", script_hash());

    g_autoptr(GRegex) slot = g_regex_new("{{(\\w+)}}", 0, 0, NULL);
    g_autofree char *page = g_regex_replace_eval(slot, (const char *)page_html, -1, 0, 0, fill_slot, slots, NULL);
    progress_clear();
    fputs(page, out);
}

bool render_html(struct view *view, FILE *out, GError **error) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    bool rendered = render_text(view, stream, error);
    fclose(stream);
    if (rendered) {
        g_autoptr(json_t) data = html_data(view, NULL);
        write_page(view, data, text, out);
    }
    free(text);
    return rendered;
}

bool diff_render_html(const struct diff *diff, FILE *out, GError **error) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    bool rendered = diff_render_text(diff, stream, error);
    fclose(stream);
    if (rendered) {
        struct view *view = diff->views[NEW];
        g_autoptr(json_t) data = html_data(view, diff);
        write_page(view, data, text, out);
    }
    free(text);
    return rendered;
}
