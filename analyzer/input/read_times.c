/* When things happened: slices, scopes and the history. */
#include "analyzer/base/words.h"
#include "analyzer/input/fields.h"

enum { MAX_PERIODS = 1000 };

enum {
    THREAD,
    START,
    DURATION,
    NAME,
    KIND,
    STACK,
    LOCK,
    HOLDING,
    CAUSE_THREAD,
    CAUSE_STACK,
    CAUSE_PER_MILLE,
    RAN,
    BLOCKED,
    ALLOCATED,
    COLUMNS
};

static const char *const columns[COLUMNS + 1] = {
    "thread",       "start_ns",    "duration_ns",     "name",   "kind",       "stack",      "lock", "holding",
    "cause_thread", "cause_stack", "cause_per_mille", "ran_us", "blocked_us", "alloc_bytes"};

#define CELL(column) json_array_get(values, positions[column]), columns[column]

static int64_t field_time(struct reader *reader, json_t *value, const char *name) {
    int64_t time_ns = field_amount(reader, value, name);
    return MIN(time_ns, PROFILE_MAX_TIME_NS);
}

static struct slice read_slice(struct reader *reader, json_t *values, const size_t *positions, bool is_scope) {
    const struct process *process = reader->process;
    int64_t per_mille = field_amount(reader, CELL(CAUSE_PER_MILLE));
    struct slice slice = {
        .thread = process_thread(process, field_index(reader, CELL(THREAD), process->thread_count)),
        .start_ns = field_time(reader, CELL(START)),
        .duration_ns = field_time(reader, CELL(DURATION)),
        .scope = is_scope ? words_intern(field_string(reader, CELL(NAME))) : NULL,
        .kind = field_kind(reader, CELL(KIND)),
        .stack = field_stack(reader, CELL(STACK)),
        .lock = field_index(reader, CELL(LOCK), process->lock_count),
        .holding = field_amount(reader, CELL(HOLDING)),
        .cause_thread = field_index(reader, CELL(CAUSE_THREAD), process->thread_count),
        .cause_stack = field_index(reader, CELL(CAUSE_STACK), (size_t)process->unknown_stack),
        .ran_ns = field_bytes(reader, CELL(RAN)) * 1000,
        .blocked_ns = field_bytes(reader, CELL(BLOCKED)) * 1000,
        .alloc_bytes = field_time(reader, CELL(ALLOCATED)),
    };
    slice.cause_ns = quantity_scale(slice.duration_ns, MIN(per_mille, 1000), 1000);
    return slice;
}

void read_slices(struct reader *reader, json_t *source) {
    reader->process->has_slices = json_object_get(source, "slices");
    for (int is_scope = 0; is_scope <= 1; is_scope++) {
        const char *name = is_scope ? "scopes" : "slices";
        size_t positions[COLUMNS];
        json_t *list = field_table(reader, field_enter(reader, source, name, JSON_OBJECT), columns, NAME, positions);
        FIELDS_EACH (reader, list, values) {
            struct slice slice = read_slice(reader, values, positions, is_scope);
            g_array_append_val(reader->process->slices, slice);
        }
        json_object_del(source, name);
    }
}

static struct gain read_gain(struct reader *reader, json_t *values, size_t first) {
    return (struct gain){field_time(reader, json_array_get(values, first), "the amount"),
                         field_time(reader, json_array_get(values, first + 1), "the count")};
}

/* The list begins with the flow's total. */
static void read_flow(struct reader *reader, json_t *list, struct period period) {
    const struct process *process = reader->process;
    size_t key_count = period.flow == FLOW_WAITS ? (size_t)process->unknown_stack : process->lock_count;
    period.total = read_gain(reader, field_typed(reader, json_array_get(list, 0), "the total", JSON_ARRAY), 0);
    period.rows = g_array_new(FALSE, FALSE, sizeof(struct row_gain));
    for (size_t i = 1; i < json_array_size(list) && !reader->failed; i++) {
        json_t *values = field_typed(reader, json_array_get(list, i), "a gain", JSON_ARRAY);
        struct row_gain row = {field_index(reader, json_array_get(values, 0), "thread", process->thread_count),
                               field_stack(reader, json_array_get(values, 1), "stack"),
                               field_index(reader, json_array_get(values, 2), "key", key_count),
                               read_gain(reader, values, 3)};
        g_array_append_val(period.rows, row);
    }
    g_array_append_val(process->periods, period);
}

void read_history(struct reader *reader, json_t *source) {
    static const char *const names[] = {SCHEMA_FLOWS(SCHEMA_NAME)};
    json_t *list = field_enter(reader, source, "history", JSON_ARRAY);
    if (json_array_size(list) > MAX_PERIODS)
        field_fail(reader, "it has more than %d periods", MAX_PERIODS);
    FIELDS_EACH (reader, list, item) {
        field_typed(reader, item, "the period", JSON_OBJECT);
        struct period period = {.start_ns = field_time(reader, KEY(item, "start_ns")),
                                .end_ns = field_time(reader, KEY(item, "end_ns"))};
        period.start_ns = MIN(period.start_ns, PROFILE_MAX_TIME_NS - 1); /* the limit must not leave it empty */
        if (period.end_ns <= period.start_ns)
            field_fail(reader, "the period ends before it starts");
        for (period.flow = 0; period.flow < FLOWS; period.flow++)
            if (field_typed(reader, KEY(item, names[period.flow]), JSON_ARRAY))
                read_flow(reader, json_object_get(item, names[period.flow]), period);
    }
    json_object_del(source, "history");
}
