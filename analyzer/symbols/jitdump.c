/* jit-PID.dump: timed records of code and its lines. */
#include "include/jitdump.h"

#include "analyzer/symbols/jit_table.h"
#include "analyzer/symbols/ranges.h"

#include <string.h>

/* V8 and LLVM add the size of an ELF header to the addresses of lines, to suit `perf inject`. */
enum { PERF_INJECT_SHIFT = 0x40 };
#define V8_PADDING 0xDEADBEEFU

enum { RECORD_ALIGNMENT = 8, FREED_BYTES = 16, MAX_CODE_BYTES = 1 << 30 };

struct cursor {
    const char *bytes;
    size_t left;
};

struct line_span {
    unsigned first, count;
};

/* A record about earlier code, which is applied once the ranges are sorted. */
struct amendment {
    uint64_t address, time_ns;
    unsigned code_before; /* how much had been announced */
    bool unloads;
    struct line_span lines;
};

struct reader {
    struct jit_table *table;
    GHashTable *waiting_lines; /* address -> struct line_span */
    GHashTable *by_index;      /* the JIT's index -> ours, plus one */
    GArray *amendments;
    uint64_t time_ns;
    bool is_v8;
};

static bool take(struct cursor *cursor, void *value, size_t size) {
    if (cursor->left < size)
        return false;
    if (value)
        memcpy(value, cursor->bytes, size);
    cursor->bytes += size;
    cursor->left -= size;
    return true;
}

static const char *take_string(struct cursor *cursor) {
    const char *string = cursor->bytes;
    return take(cursor, NULL, strnlen(string, cursor->left) + 1) ? string : NULL;
}

static struct line_span read_lines(struct jit_table *table, struct cursor *cursor, const struct jitdump_lines *head) {
    struct line_span span = {table->lines->len, 0};
    struct jit_line line = {0};
    struct jitdump_line entry;
    for (const char *file;
         span.count < head->count && take(cursor, &entry, sizeof(entry)) && (file = take_string(cursor));
         span.count++) {
        if (strcmp(file, "\xff") != 0) /* which stands for the one before */
            line.file = *file ? g_string_chunk_insert_const(table->strings, file) : NULL;
        line.offset = entry.address - head->address;
        line.line = entry.line;
        g_array_append_val(table->lines, line);
    }
    return span;
}

/* Whether the entries can be `stride` bytes apart, and name one file as far as it can still be read. */
static bool has_stride(const struct cursor *cursor, const struct jitdump_lines *head, size_t stride) {
    const size_t intact = sizeof(struct jitdump_line) + FREED_BYTES;
    for (size_t i = 0; i < head->count; i++) {
        const char *bytes = cursor->bytes + i * stride;
        struct jitdump_line entry;
        memcpy(&entry, bytes, sizeof(entry));
        if (entry.address - head->address > MAX_CODE_BYTES ||
            (stride > intact && memcmp(bytes + intact, cursor->bytes + intact, stride - intact) != 0))
            return false;
    }
    return true;
}

/* The V8 of node 20 may write a file's name after freeing it, with NULs in its first bytes. The lines are still good,
 * and the function's own name tells the file. */
static struct line_span read_v8_lines(struct jit_table *table, struct cursor *cursor,
                                      const struct jitdump_lines *head) {
    struct cursor whole = *cursor;
    struct line_span span = read_lines(table, cursor, head);
    if (head->count == 0 || (span.count == head->count && cursor->left < RECORD_ALIGNMENT))
        return span;
    g_array_set_size(table->lines, span.first);
    for (size_t stride = whole.left / head->count;
         stride > sizeof(struct jitdump_line) && whole.left - stride * head->count < RECORD_ALIGNMENT; stride--) {
        if (!has_stride(&whole, head, stride))
            continue;
        for (size_t i = 0; i < head->count; i++) {
            struct jitdump_line entry;
            memcpy(&entry, whole.bytes + i * stride, sizeof(entry));
            struct jit_line line = {.offset = entry.address - head->address, .line = entry.line};
            g_array_append_val(table->lines, line);
        }
        break;
    }
    return (struct line_span){span.first, table->lines->len - span.first};
}

static struct jit_code *code_by_index(const struct reader *reader, uint64_t index) {
    unsigned ours = GPOINTER_TO_UINT(g_hash_table_lookup(reader->by_index, GSIZE_TO_POINTER(index)));
    return ours ? jit_table_code(reader->table, ours - 1) : NULL;
}

static void add_code(struct reader *reader, const struct jit_code *code, uint64_t index) {
    unsigned ours = jit_table_add(reader->table, code);
    g_hash_table_insert(reader->by_index, GSIZE_TO_POINTER(index), GUINT_TO_POINTER(ours + 1));
}

static void read_load(struct reader *reader, struct cursor *cursor, bool inlined) {
    struct jitdump_load load;
    const char *name = take(cursor, &load, sizeof(load)) ? take_string(cursor) : NULL;
    if (!name || !*name)
        return;
    const struct line_span *lines = g_hash_table_lookup(reader->waiting_lines, GSIZE_TO_POINTER(load.address));
    struct jit_code code = {.start = load.address,
                            .size = load.size,
                            .from_ns = reader->time_ns,
                            .until_ns = UINT64_MAX,
                            .name = g_string_chunk_insert(reader->table->strings, name),
                            .first_line = lines ? lines->first : 0,
                            .line_count = lines ? lines->count : 0,
                            .inlined = inlined};
    g_hash_table_remove(reader->waiting_lines, GSIZE_TO_POINTER(load.address));
    add_code(reader, &code, load.index);
}

static void read_move(struct reader *reader, struct cursor *cursor) {
    struct jitdump_move move;
    struct jit_code *old = take(cursor, &move, sizeof(move)) ? code_by_index(reader, move.index) : NULL;
    if (!old)
        return;
    struct jit_code moved = *old;
    moved.start = move.new_address;
    moved.from_ns = old->until_ns = reader->time_ns;
    add_code(reader, &moved, move.index);
}

static void read_unload(struct reader *reader, struct cursor *cursor) {
    struct jitdump_load load;
    if (!take(cursor, &load, sizeof(load)))
        return;
    const struct jit_code *code = load.address ? NULL : code_by_index(reader, load.index);
    struct amendment unload = {code ? code->start : load.address, reader->time_ns, reader->table->code->len, true, {0}};
    g_array_append_val(reader->amendments, unload);
}

static void read_record(struct reader *reader, uint32_t kind, struct cursor *cursor) {
    struct jitdump_lines head;
    if (kind == JITDUMP_LOAD || kind == JITDUMP_LOAD_INLINED) {
        read_load(reader, cursor, kind == JITDUMP_LOAD_INLINED);
    } else if (kind == JITDUMP_MOVE) {
        read_move(reader, cursor);
    } else if (kind == JITDUMP_UNLOAD) {
        read_unload(reader, cursor);
    } else if ((kind == JITDUMP_LINES || kind == JITDUMP_LATE_LINES) && take(cursor, &head, sizeof(head))) {
        struct amendment late = {.address = head.address,
                                 .code_before = reader->table->code->len,
                                 .lines = (reader->is_v8 ? read_v8_lines : read_lines)(reader->table, cursor, &head)};
        if (kind == JITDUMP_LATE_LINES)
            g_array_append_val(reader->amendments, late);
        else
            g_hash_table_insert(reader->waiting_lines, GSIZE_TO_POINTER(head.address),
                                g_memdup2(&late.lines, sizeof(late.lines)));
    }
}

static void amend(struct jit_table *table, const struct amendment *amendment) {
    const struct range *last = NULL;
    for (const struct range *range = NULL; (range = ranges_find(table->ranges, amendment->address, range));)
        if (range->value < amendment->code_before && !jit_table_code(table, range->value)->inlined &&
            (!last || range->value > last->value))
            last = range;
    if (!last)
        return;
    struct jit_code *code = jit_table_code(table, last->value);
    if (amendment->unloads) {
        code->until_ns = MIN(code->until_ns, amendment->time_ns);
        return;
    }
    code->first_line = amendment->lines.first;
    code->line_count = amendment->lines.count;
    for (unsigned i = 0; i < code->line_count; i++)
        g_array_index(table->lines, struct jit_line, code->first_line + i).offset += amendment->address - code->start;
}

/* V8 signs its header. LLVM does not, but it has a line at the first byte of each function. */
static void undo_shift(struct jit_table *table, const struct jitdump_header *header) {
    uint64_t lowest = UINT64_MAX;
    for (unsigned i = 0; i < table->lines->len; i++)
        lowest = MIN(lowest, g_array_index(table->lines, struct jit_line, i).offset);
    if (lowest == PERF_INJECT_SHIFT || (lowest > PERF_INJECT_SHIFT && header->padding == V8_PADDING))
        for (unsigned i = 0; i < table->lines->len; i++)
            g_array_index(table->lines, struct jit_line, i).offset -= PERF_INJECT_SHIFT;
}

const char *jitdump_read(struct jit_table *table, const char *bytes, size_t size) {
    struct cursor file = {bytes, size};
    struct jitdump_header header;
    if (!take(&file, &header, sizeof(header)) || header.magic != JITDUMP_MAGIC || header.size < sizeof(header) ||
        !take(&file, NULL, header.size - sizeof(header)))
        return "it does not start with a jitdump header";
    g_autoptr(GHashTable) waiting_lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_index = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) amendments = g_array_new(FALSE, FALSE, sizeof(struct amendment));
    struct reader reader = {table, waiting_lines, by_index, amendments, 0, header.padding == V8_PADDING};
    for (struct jitdump_record record; take(&file, &record, sizeof(record)) && record.size >= sizeof(record);) {
        struct cursor body = {file.bytes, record.size - sizeof(record)};
        if (!take(&file, NULL, body.left))
            break;
        reader.time_ns = record.time_ns;
        read_record(&reader, record.kind, &body);
    }
    ranges_sort(table->ranges);
    undo_shift(table, &header);
    for (unsigned i = 0; i < amendments->len; i++)
        amend(table, &g_array_index(amendments, struct amendment, i));
    return NULL;
}
