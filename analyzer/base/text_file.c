#include "analyzer/base/text_file.h"

#include "analyzer/base/error.h"
#include "analyzer/base/quantity.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { CHUNK_BYTES = 4096 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool read_all(FILE *stream, GString *text, const char *noun, size_t most_bytes, GError **error) {
    struct stat status = {0};
    fstat(fileno(stream), &status);
    bool is_too_large = S_ISREG(status.st_mode) && (size_t)status.st_size > most_bytes;
    char chunk[CHUNK_BYTES];
    for (size_t count; !is_too_large && (count = fread(chunk, 1, sizeof(chunk), stream));) {
        if (memchr(chunk, '\0', count))
            return error_set(error, "it is not UTF-8 text; if it is UTF-16, save it as UTF-8");
        is_too_large = g_string_append_len(text, chunk, (gssize)count)->len > most_bytes;
    }
    if (is_too_large)
        return error_set(error, "it is larger than the limit of %s for a %s", BYTES_TEXT((int64_t)most_bytes), noun);
    return !ferror(stream) || error_set(error, "%s", g_strerror(errno));
}

char *text_file_read(const char *path, const char *noun, size_t most_bytes, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    FILE *stream = fopen(path, "re");
    bool is_read = stream ? read_all(stream, text, noun, most_bytes, error) : error_set(error, "%s", g_strerror(errno));
    if (stream)
        fclose(stream);
    if (!is_read) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    g_string_erase(text, 0, g_str_has_prefix(text->str, BYTE_ORDER_MARK) ? (gssize)strlen(BYTE_ORDER_MARK) : 0);
    return g_string_free(g_steal_pointer(&text), FALSE);
}
