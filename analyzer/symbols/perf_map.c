/* perf-PID.map: a line of "START SIZE name" for each piece of code, the numbers in hex. It has no times. */
#include "analyzer/symbols/jit_table.h"
#include "analyzer/symbols/ranges.h"

#include <string.h>

static bool read_hex(char **cursor, uint64_t *number) {
    const char *start = *cursor;
    *number = g_ascii_strtoull(start, cursor, 16);
    return *cursor != start && g_ascii_isspace(**cursor);
}

static void read_line(struct jit_table *table, char *line) {
    struct jit_code code = {.until_ns = UINT64_MAX};
    if (!read_hex(&line, &code.start) || !read_hex(&line, &code.size) || !*g_strstrip(line))
        return;
    code.name = g_string_chunk_insert(table->strings, line);
    jit_table_add(table, &code);
}

const char *perf_map_read(struct jit_table *table, const char *bytes, size_t size) {
    g_autoptr(GString) line = g_string_new(NULL);
    /* A last line without its newline may have lost the end of its name. */
    for (const char *end; (end = memchr(bytes, '\n', size)); size -= (size_t)(end + 1 - bytes), bytes = end + 1)
        read_line(table, g_string_append_len(g_string_truncate(line, 0), bytes, end - bytes)->str);
    ranges_sort(table->ranges);
    return table->code->len ? NULL : "it has no line of the form START SIZE NAME";
}
