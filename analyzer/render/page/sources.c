/* --source: the lines around the top sites, from the files that their debug information names. */
#include "analyzer/base/error.h"
#include "analyzer/figures/sites.h"
#include "analyzer/render/page/data.h"
#include "analyzer/symbols/regular_file.h"

#include <string.h>
#include <unistd.h>

enum { MOST_SITES = 50, LINES_AROUND = 4, MOST_FILE_BYTES = 16 << 20, MOST_LINE_BYTES = 200 };

static bool names_line(const struct process *process, const struct location *location) {
    for (int32_t frame = 0; frame < (int32_t)process->frame_count; frame++) {
        const struct frame_names *names = names_if_known(process, frame);
        for (size_t i = 0; names && i < names->count; i++)
            if (names->locations[i]->file == location->file && names->locations[i]->line == location->line)
                return true;
    }
    return false;
}

/* With the rights of a process that names that line. */
static int open_source(const struct profile *profile, const struct location *location, struct stat *status) {
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    int fd = -1;
    PROCESSES_EACH (profile, process)
        if (fd < 0 && !g_hash_table_contains(tried, process->rights) && names_line(process, location) &&
            g_hash_table_add(tried, (void *)process->rights))
            fd = regular_file_open_as(process->rights, "", location->file, status);
    return fd;
}

/* NULL if it cannot be read. */
static char *read_source(const struct profile *profile, const struct location *location, GHashTable *refused) {
    struct stat status = {0};
    int fd = open_source(profile, location, &status);
    if (fd < 0)
        return NULL;
    char *text = status.st_size <= MOST_FILE_BYTES ? g_malloc0((size_t)status.st_size + 1) : NULL;
    if (!text && g_hash_table_add(refused, (void *)location->file))
        error_print("warning: %s is left out: it is larger than the limit of %s for a source file", location->file,
                    BYTES_TEXT(MOST_FILE_BYTES));
    if (text && read(fd, text, (size_t)status.st_size) < 0)
        g_clear_pointer(&text, g_free);
    close(fd);
    return text;
}

static json_t *describe_lines(char *rest, int line) {
    int at = 1, first = MAX(line - LINES_AROUND, 1);
    g_autoptr(json_t) list = json_array();
    for (const char *whole; at - LINES_AROUND <= line && (whole = strsep(&rest, "\n")); at++) {
        if (at < first)
            continue;
        g_autofree char *start = g_strndup(whole, MOST_LINE_BYTES), *text = g_utf8_make_valid(start, -1);
        json_array_append_new(list, json_string(g_strchomp(text)));
    }
    return at > line ? json_pack("{si sO}", "first", first, "lines", list) : NULL;
}

json_t *html_sources(struct catalog *catalog, struct view *view) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL), refused = g_hash_table_new(NULL, NULL);
    json_t *sources = json_object();
    for (int metric = 0; view->options.source && metric < METRICS; metric++) {
        g_autoptr(GPtrArray) sites = sites_of_metric(view, &metrics[metric]);
        for (guint i = 0; i < MIN(sites->len, MOST_SITES); i++) {
            const struct location *location = ((const struct site *)sites->pdata[i])->location;
            if (!location->file || location->line <= 0 || !g_hash_table_add(seen, (void *)location))
                continue;
            g_autofree char *text = read_source(view->profile, location, refused);
            g_autofree char *key = g_strdup_printf("%u", catalog_place(catalog, view, location));
            json_object_set_new(sources, key, describe_lines(text, location->line));
        }
    }
    return sources;
}
