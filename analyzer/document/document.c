#include "analyzer/document/document.h"

#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/quantity.h"
#include "analyzer/document/ledger_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 30,
    /* Parsed, a profile takes up to 15 times its size. A file of nothing but brackets would take 70 times. */
    MAX_GROWTH = 32,
    SPARE_BYTES = 64 << 20,
};

/* jansson's allocator takes no context. */
static struct arena *parsing_arena;

static void *allocate_value(size_t bytes) {
    return arena_allocate(parsing_arena, bytes);
}

static void keep_value(void *pointer G_GNUC_UNUSED) {}

static void allocate_in(struct arena *arena) {
    parsing_arena = arena ?: parsing_arena;
    json_set_alloc_funcs(arena ? allocate_value : malloc, arena ? keep_value : free);
}

struct source {
    FILE *stream;
    size_t read_bytes, size_bytes;
    char first_byte; /* that is not white space */
    bool is_pipe;
};

static bool is_too_dense(const struct source *source) {
    return parsing_arena->total_bytes > source->read_bytes * MAX_GROWTH + SPARE_BYTES;
}

static bool is_refused(const struct source *source) {
    return source->read_bytes > MAX_FILE_BYTES || is_too_dense(source) ||
           (source->first_byte && source->first_byte != '{');
}

static size_t feed_parser(void *buffer, size_t capacity, void *data) {
    struct source *source = data;
    char *bytes = buffer;
    size_t count = is_refused(source) ? 0 : fread(bytes, 1, capacity, source->stream);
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
        return error_set(error, "%s: the %s is empty", path, source->is_pipe ? "pipe" : "file");
    if (source->first_byte != '{')
        return error_set(error, "%s: not a libprof profile, which is a JSON object in plain UTF-8", path);
    if (is_too_dense(source))
        return error_set(error, "%s: not a libprof profile: parsing it would pass the limit of %d times its size", path,
                         MAX_GROWTH);
    if (json_error_code(fault) == json_error_stack_overflow)
        return error_set(error, "%s: its JSON is nested deeper than the limit of %d", path, JSON_PARSER_MAX_DEPTH);
    /* The parser's position stops short of a character that is itself cut. A bracket is never a cut token. */
    bool at_end = feof(source->stream) && (size_t)fault->position + 3 >= source->read_bytes &&
                  !g_str_has_suffix(fault->text, "'}'") && !g_str_has_suffix(fault->text, "']'");
    if (json_error_code(fault) == json_error_premature_end_of_input ||
        (at_end && json_error_code(fault) != json_error_end_of_input_expected))
        return error_set(error, "%s: the file is cut off: its JSON ends early, after %s bytes", path,
                         COUNT_TEXT((int64_t)source->read_bytes));
    return error_set(error, "%s: not valid JSON: line %d, column %d: %s", path, fault->line, fault->column,
                     fault->text);
}

/* A pipe reads as usual, but one that nobody writes to is empty rather than a wait. */
FILE *document_open(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
        error_set(error, "%s: a device, not a profile", path);
        return NULL;
    }
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *stream = fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 ? fdopen(fd, "r") : NULL;
    if (stream)
        return stream;
    error_set(error, "%s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

struct document *document_parse(FILE *stream, const char *name, GError **error) {
    struct stat status = {0};
    if (fileno(stream) >= 0 && fstat(fileno(stream), &status) == 0 && status.st_size > MAX_FILE_BYTES) {
        fail_too_large(name, error);
        return NULL;
    }
    g_autoptr(Document) document = g_new0(struct document, 1);
    document->owner = rights_of_user(status.st_uid);
    struct source source = {
        .stream = stream, .size_bytes = (size_t)status.st_size, .is_pipe = S_ISFIFO(status.st_mode)};
    json_error_t fault;
    text_file_skip_byte_order_mark(stream);
    allocate_in(&document->arena);
    document->root = json_load_callback(feed_parser, &source, JSON_ALLOW_NUL, &fault);
    allocate_in(NULL);
    if (document->root)
        return g_steal_pointer(&document);
    fail_parse(&source, &fault, name, error);
    return NULL;
}

struct document *document_of_ledger(const struct ledger_view *view) {
    struct document *document = g_new0(struct document, 1);
    allocate_in(&document->arena);
    document->root = ledger_tree_create(view);
    allocate_in(NULL);
    return document;
}

void document_destroy(struct document *document) {
    arena_deinit(&document->arena);
    g_free(document);
}
