#include "analyzer/base/text_file.h"

#include "analyzer/base/error.h"
#include "analyzer/base/quantity.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

void text_file_skip_byte_order_mark(FILE *stream) {
    G_GNUC_UNUSED int fields = fscanf(stream, "\xef\xbb\xbf");
}

static char *read_stream(FILE *stream, const char *noun, size_t most_bytes, GError **error) {
    struct stat status = {0};
    fstat(fileno(stream), &status);
    size_t size = status.st_size && S_ISREG(status.st_mode) ? (size_t)status.st_size : most_bytes;
    g_autofree char *text = NULL;
    if (size <= most_bytes) {
        text_file_skip_byte_order_mark(stream);
        text = g_malloc(size + 2);
        size = fread(text, 1, size + 1, stream);
        text[size] = '\0';
    }
    if (ferror(stream))
        error_set(error, "%s", g_strerror(errno));
    else if (size > most_bytes)
        error_set(error, "it is larger than the limit of %s for a %s", BYTES_TEXT((int64_t)most_bytes), noun);
    else if (strlen(text) < size)
        error_set(error, "it is not UTF-8 text: it has a zero byte");
    else
        return g_steal_pointer(&text);
    return NULL;
}

char *text_file_read(const char *path, const char *noun, size_t most_bytes, GError **error) {
    g_autoptr(FILE) stream = fopen(path, "re");
    if (!stream)
        error_set(error, "%s", g_strerror(errno));
    char *text = stream ? read_stream(stream, noun, most_bytes, error) : NULL;
    if (!text)
        g_prefix_error(error, "%s: ", path);
    return text;
}

bool text_file_each_line(const char *path, const char *text, line_reader *reader, void *data, GError **error) {
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, G_REGEX_RAW, 0);
    for (unsigned number = 1; lines[number - 1]; number++) {
        char *line = g_strstrip(lines[number - 1]);
        if (*line && *line != '#' && !reader(data, line, number, error)) {
            g_prefix_error(error, "%s: line %u: ", path, number);
            return false;
        }
    }
    return true;
}
