/* --source: the lines around the top sites, from the files that their debug information names. */
#include "analyzer/model/sites.h"
#include "analyzer/render/page/data.h"

#include <sys/stat.h>

enum { MOST_SITES = 50, LINES_AROUND = 4, MOST_FILE_BYTES = 16 << 20, MOST_LINE_BYTES = 200 };

/* Empty if it cannot be read. */
static char **read_lines(const char *path) {
    struct stat status;
    g_autofree char *text = NULL;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MOST_FILE_BYTES)
        g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ?: "", "\n", 0);
}

static json_t *describe_lines(char **lines, int line) {
    int count = (int)g_strv_length(lines), first = MAX(line - LINES_AROUND, 1);
    if (line > count)
        return NULL;
    json_t *list = json_array();
    for (int at = first; at <= MIN(line + LINES_AROUND, count); at++) {
        g_autofree char *start = g_strndup(lines[at - 1], MOST_LINE_BYTES), *text = g_utf8_make_valid(start, -1);
        json_array_append_new(list, json_string(g_strchomp(text)));
    }
    return json_pack("{si so}", "first", first, "lines", list);
}

json_t *html_sources(struct catalog *catalog, struct view *view) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_strfreev);
    json_t *sources = json_object();
    for (int metric = 0; view->options.source && metric < METRICS; metric++) {
        g_autoptr(GPtrArray) sites = sites_of_metric(view, &metrics[metric]);
        for (guint i = 0; i < MIN(sites->len, MOST_SITES); i++) {
            const struct location *location = ((const struct site *)sites->pdata[i])->location;
            if (!location->file || location->line <= 0)
                continue;
            if (!g_hash_table_contains(files, location->file))
                g_hash_table_insert(files, (void *)location->file, read_lines(location->file));
            g_autofree char *key = g_strdup_printf("%u", catalog_place(catalog, view, location));
            json_object_set_new(sources, key,
                                describe_lines(g_hash_table_lookup(files, location->file), location->line));
        }
    }
    return sources;
}
