#include "analyzer/symbols/jit_table.h"

#include "analyzer/symbols/ranges.h"

void jit_table_init(struct jit_table *table) {
    *table = (struct jit_table){.strings = g_string_chunk_new(1 << 16),
                                .code = g_array_new(FALSE, FALSE, sizeof(struct jit_code)),
                                .lines = g_array_new(FALSE, FALSE, sizeof(struct jit_line)),
                                .ranges = ranges_create()};
}

void jit_table_deinit(struct jit_table *table) {
    g_clear_pointer(&table->strings, g_string_chunk_free);
    g_clear_pointer(&table->code, g_array_unref);
    g_clear_pointer(&table->lines, g_array_unref);
    g_clear_pointer(&table->ranges, g_array_unref);
}

unsigned jit_table_add(struct jit_table *table, const struct jit_code *code) {
    ranges_add(table->ranges, code->start, code->start + code->size, table->code->len);
    g_array_append_vals(table->code, code, 1);
    return table->code->len - 1;
}

const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code, uint64_t address) {
    const struct jit_line *best = NULL;
    for (unsigned i = 0; i < code->line_count; i++) {
        const struct jit_line *line = &g_array_index(table->lines, struct jit_line, code->first_line + i);
        if (line->offset <= address - code->start && (!best || line->offset >= best->offset))
            best = line;
    }
    return best;
}
