/* Memory over time. */
#include "analyzer/input/fields.h"

enum { MAX_POINTS = 10000, MAX_SHARES = 1000 };

static void read_shares(struct reader *reader, json_t *value, const char *name, bool mapped, GArray *shares) {
    json_t *list = field_typed(reader, value, name, JSON_ARRAY);
    if (json_array_size(list) > MAX_SHARES)
        field_fail(reader, "%s has more than %d stacks", name, MAX_SHARES);
    for (size_t i = 0; i < json_array_size(list) && !reader->failed; i++) {
        json_t *pair = field_typed(reader, json_array_get(list, i), name, JSON_ARRAY);
        struct share share = {field_stack(reader, json_array_get(pair, 0), "the stack"), mapped,
                              field_bytes(reader, json_array_get(pair, 1), "the size")};
        g_array_append_val(shares, share);
    }
}

static struct point read_point(struct reader *reader, json_t *source) {
    field_typed(reader, source, "the point", JSON_OBJECT);
    struct point point = {
        .time_ns = field_amount(reader, KEY(source, "time_ns")),
        .heap_bytes = field_bytes(reader, KEY(source, "heap_bytes")),
        .mapped_bytes = field_bytes(reader, KEY(source, "mapped_bytes")),
        .rss_bytes = field_bytes(reader, KEY(source, "rss_bytes")),
        .file_bytes = field_bytes(reader, KEY(source, "file_bytes")),
        .profiler_bytes = field_bytes(reader, KEY(source, "profiler_bytes")),
        .shared_bytes = field_bytes(reader, KEY(source, "shared_bytes")),
        .shares = g_array_new(FALSE, FALSE, sizeof(struct share)),
    };
    read_shares(reader, KEY(source, "heap_stacks"), false, point.shares);
    read_shares(reader, KEY(source, "mapped_stacks"), true, point.shares);
    return point;
}

static int compare_times(const void *left, const void *right) {
    return quantity_descending(((const struct point *)right)->time_ns, ((const struct point *)left)->time_ns);
}

void read_timeline(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "timeline", JSON_ARRAY);
    if (json_array_size(list) > MAX_POINTS)
        field_fail(reader, "it has more than %d points", MAX_POINTS);
    process->points = g_new(struct point, MIN(json_array_size(list), MAX_POINTS));
    FIELDS_EACH (reader, list, point)
        process->points[process->point_count++] = read_point(reader, point);
    if (process->point_count)
        qsort(process->points, process->point_count, sizeof(struct point), compare_times);
    json_object_del(source, "timeline");
}
