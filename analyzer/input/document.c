#include "analyzer/input/document.h"

#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/quantity.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 1 << 30, BLOCK_BYTES = 1 << 20 };

/* jansson's allocator takes no context. */
static struct {
    GPtrArray *blocks;
    char *next;
    size_t left_bytes;
} arena;

static void *arena_allocate(size_t bytes) {
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes > arena.left_bytes) {
        arena.left_bytes = MAX(bytes, BLOCK_BYTES);
        arena.next = g_malloc(arena.left_bytes);
        g_ptr_array_add(arena.blocks, arena.next);
    }
    arena.left_bytes -= bytes;
    arena.next += bytes;
    return arena.next - bytes;
}

static void arena_keep(void *pointer G_GNUC_UNUSED) {}

struct source {
    FILE *stream;
    size_t read_bytes, size_bytes;
    char first_byte; /* that is not white space */
};

static size_t feed_parser(void *buffer, size_t capacity, void *data) {
    struct source *source = data;
    char *bytes = buffer;
    size_t count = source->read_bytes > MAX_FILE_BYTES ? 0 : fread(bytes, 1, capacity, source->stream);
    if (source->read_bytes == 0 && count >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        memset(bytes, ' ', 3);
    for (size_t i = 0; i < count && !source->first_byte; i++)
        source->first_byte = g_ascii_isspace(bytes[i]) ? '\0' : bytes[i] ?: '?';
    source->read_bytes += count;
    progress_show("Reading MiB", source->read_bytes >> 20, source->size_bytes >> 20);
    return count;
}

static bool fail_too_large(const char *path, GError **error) {
    return error_set(error, "%s: the file is larger than the limit of %s", path, BYTES_TEXT(MAX_FILE_BYTES));
}

static bool fail_parse(const struct source *source, const json_error_t *fault, const char *path, GError **error) {
    if (ferror(source->stream))
        return error_set(error, "%s: %s", path, g_strerror(errno));
    if (source->read_bytes > MAX_FILE_BYTES)
        return fail_too_large(path, error);
    if (!source->first_byte)
        return error_set(error, "%s: the file is empty", path);
    if (source->first_byte != '{')
        return error_set(error, "%s: not a libprof profile, which is a JSON object in plain UTF-8", path);
    /* The parser's position stops short of a character that is itself cut. */
    bool at_end = feof(source->stream) && (size_t)fault->position + 3 >= source->read_bytes;
    if (json_error_code(fault) == json_error_premature_end_of_input ||
        (at_end && json_error_code(fault) != json_error_end_of_input_expected))
        return error_set(error, "%s: the file is cut off: its JSON ends early, after %s bytes", path,
                         COUNT_TEXT((int64_t)source->read_bytes));
    return error_set(error, "%s: not valid JSON: line %d, column %d: %s", path, fault->line, fault->column,
                     fault->text);
}

struct document *document_parse(FILE *stream, const char *name, GError **error) {
    struct stat status = {0};
    if (fileno(stream) >= 0 && fstat(fileno(stream), &status) == 0 && status.st_size > MAX_FILE_BYTES) {
        fail_too_large(name, error);
        return NULL;
    }
    g_autoptr(Document) document = g_new(struct document, 1);
    arena.blocks = document->blocks = g_ptr_array_new_with_free_func(g_free);
    arena.left_bytes = 0;
    struct source source = {.stream = stream, .size_bytes = (size_t)status.st_size};
    json_error_t fault;
    json_set_alloc_funcs(arena_allocate, arena_keep);
    document->root = json_load_callback(feed_parser, &source, JSON_ALLOW_NUL, &fault);
    json_set_alloc_funcs(malloc, free);
    if (document->root)
        return g_steal_pointer(&document);
    fail_parse(&source, &fault, name, error);
    return NULL;
}

void document_destroy(struct document *document) {
    g_ptr_array_unref(document->blocks);
    g_free(document);
}
