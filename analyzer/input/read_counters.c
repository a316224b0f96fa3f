/* What the program recorded through prof.h. Its pools are among the tables. */
#include "analyzer/base/words.h"
#include "analyzer/input/fields.h"

enum { THREAD, NAME, KEYS };

/* The amounts are in the order of struct counter. */
static const char *const columns[] = {
    "thread",      "name",   "scopes",           "unfinished",       "time_ns",         "max_ns",          "blocked_ns",
    "alloc_bytes", "counts", "pool_alloc_count", "pool_alloc_bytes", "pool_live_count", "pool_live_bytes", NULL,
};
G_STATIC_ASSERT(G_N_ELEMENTS(columns) == KEYS + COUNTER_AMOUNTS + 1);

static struct counter read_counter(struct reader *reader, json_t *values, const size_t *positions) {
    const struct process *process = reader->process;
    const char *name = field_string(reader, CELL(NAME));
    struct counter counter = {
        .thread = process_thread(process, field_index(reader, CELL(THREAD), process->thread_count)),
        .name = words_intern(name),
        .exact_name = words_intern_exact(name),
    };
    for (int i = 0; i < COUNTER_AMOUNTS; i++)
        counter.amounts[i] = field_amount(reader, CELL(KEYS + i));
    return counter;
}

void read_counters(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    size_t positions[KEYS + COUNTER_AMOUNTS];
    json_t *list = field_table(reader, field_enter(reader, source, "counters", JSON_OBJECT), columns, KEYS, positions);
    process->counters = g_new(struct counter, json_array_size(list));
    FIELDS_EACH (reader, list, values)
        process->counters[process->counter_count++] = read_counter(reader, values, positions);
    json_object_del(source, "counters");
}
