#include "tests/fuzz/jit.h"

#include "tests/fuzz/fuzz.h"

enum { MAX_PIECES = 8, DURATION_NS = 1000 };

/* One stack, through the first and the last byte of each piece of code. */
static char *describe_process(const struct jit_table *table) {
    json_t *frames = json_pack("[s]", "[unknown]");
    json_t *stacks = json_pack("[[ii]]", -1, 0);
    for (int i = 0; i < 2 * (int)MIN(table->code->len, MAX_PIECES); i++) {
        const struct jit_code *code = jit_table_code(table, table->code->len - 1 - (unsigned)i / 2);
        json_int_t address = (json_int_t)((code->start + (i % 2 ? code->size - 1 : 0)) & INT64_MAX);
        json_array_append_new(frames, json_pack("[iIi]", -1, address, i % 3 * DURATION_NS / 2));
        json_array_append_new(stacks, json_pack("[ii]", i ?: -1, i + 1));
    }
    json_t *heap = json_pack("{s[ssss] s[[iiii]]}", "columns", "thread", "stack", "alloc_count", "alloc_bytes", "rows",
                             0, (int)json_array_size(stacks) - 1, 1, 100);
    g_autoptr(json_t) document = json_pack("{ss si s[{ss si si so so s[{si ss}] so}]}", "format", "libprof", "version",
                                           1, "processes", "id", "1", "pid", 1, "duration_ns", DURATION_NS, "frames",
                                           frames, "stacks", stacks, "threads", "tid", 1, "name", "main", "heap", heap);
    return json_dumps(document, 0);
}

void fuzz_jit(jit_reader *reader, const char *name, const uint8_t *data, size_t size) {
    /* The analyzer maps the file, where a read past the end would go unseen, so it is read from memory first. */
    struct jit_table table;
    jit_table_init(&table);
    reader(&table, (const char *)data, size);
    g_autofree char *text = table.code->len ? describe_process(&table) : NULL;
    jit_table_deinit(&table);
    if (!text)
        return;
    g_autoptr(Profile) profile = fuzz_read_profile(text, strlen(text), fuzz_write_file(name, data, size));
    g_assert_nonnull(profile);
    fuzz_report(profile, (unsigned)size * (METRICS + 1) + METRIC_ALLOC_BYTES);
}
