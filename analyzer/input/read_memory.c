/* Memory over time, where it lies and what keeps it. */
#include "analyzer/input/fields.h"

enum { MAX_POINTS = 10000, MAX_SHARES = 1000, MAX_RETAINERS = 100000, MAX_PATH = 64 };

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

static struct census read_census(struct reader *reader, json_t *source) {
    static const char *const lists[] = {SCHEMA_SHARES(SCHEMA_NAME)};
    field_typed(reader, source, "the census", JSON_OBJECT);
    struct census census = {.time_ns = field_amount(reader, KEY(source, "time_ns"))};
#define READ_FIGURE(name) census.name = field_bytes(reader, KEY(source, #name));
    SCHEMA_CENSUS(READ_FIGURE)
    for (int kind = 0; kind < SHARE_KINDS; kind++) {
        census.shares[kind] = g_array_new(FALSE, FALSE, sizeof(struct share));
        read_shares(reader, KEY(source, lists[kind]), false, census.shares[kind]);
    }
    return census;
}

void read_censuses(struct reader *reader, json_t *source) {
    json_t *list = field_enter(reader, source, "censuses", JSON_ARRAY);
    if (json_array_size(list) > MAX_POINTS)
        field_fail(reader, "there are more than %d", MAX_POINTS);
    FIELDS_EACH (reader, list, item) {
        struct census census = read_census(reader, item);
        g_array_append_val(reader->process->censuses, census);
    }
    json_object_del(source, "censuses");
}

static int compare_starts(const void *left, const void *right) {
    return quantity_descending(((const struct page_run *)right)->start, ((const struct page_run *)left)->start);
}

static void read_page_runs(struct reader *reader, json_t *value, const char *name, GArray *runs) {
    json_t *list = field_typed(reader, value, name, JSON_ARRAY);
    FIELDS_EACH (reader, list, item) {
        field_typed(reader, item, name, JSON_ARRAY);
        struct page_run run = {.start = field_bytes(reader, json_array_get(item, 0), "the address")};
        run.end = run.start + field_bytes(reader, json_array_get(item, 1), "the size");
        run.stack = field_index(reader, json_array_get(item, 2), "stack", reader->process->stack_count);
        g_array_append_val(runs, run);
    }
    g_array_sort(runs, compare_starts);
    int64_t end = 0;
    ARRAY_EACH (struct page_run, runs, run) {
        run->start = MAX(run->start, end);
        end = run->end = MAX(run->end, end);
    }
}

void read_pages(struct reader *reader, json_t *source) {
    json_t *pages = field_enter(reader, source, "pages", JSON_OBJECT);
    reader->process->fault_bytes = field_bytes(reader, KEY(pages, "fault_bytes"));
    read_page_runs(reader, KEY(pages, "owners"), reader->process->page_owners);
    read_page_runs(reader, KEY(pages, "written"), reader->process->written_pages);
    json_object_del(source, "pages");
}

void read_retainers(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "retainers", JSON_ARRAY);
    if (json_array_size(list) > MAX_RETAINERS)
        field_fail(reader, "there are more than %d", MAX_RETAINERS);
    g_autofree int *depths = g_new(int, json_array_size(list));
    FIELDS_EACH (reader, list, item) {
        field_typed(reader, item, "the retainer", JSON_ARRAY);
        struct retainer retainer = {
            field_index(reader, json_array_get(item, 0), "earlier retainer", process->retainers->len),
            field_stack(reader, json_array_get(item, 1), "the stack"),
            field_index(reader, json_array_get(item, 2), "frame", process->frame_count - 1),
            field_index(reader, json_array_get(item, 3), "thread", process->thread_count),
            field_bytes(reader, json_array_get(item, 4), "the count"),
            field_bytes(reader, json_array_get(item, 5), "the size"),
        };
        int depth = depths[process->retainers->len] = retainer.parent == NONE ? 0 : depths[retainer.parent] + 1;
        if (depth > MAX_PATH)
            field_fail(reader, "the path is longer than the limit of %d steps", MAX_PATH);
        g_array_append_val(process->retainers, retainer);
    }
    json_object_del(source, "retainers");
}

static void read_tree_members(struct reader *reader, json_t *table, GArray *members) {
#define COLUMN_NAME(name) #name,
    static const char *const columns[] = {TREE_MEMBER_COLUMNS(COLUMN_NAME) NULL};
    size_t positions[G_N_ELEMENTS(columns)];
    json_t *rows = field_table(reader, table, columns, 1, positions);
    FIELDS_EACH (reader, rows, row) {
        struct tree_member member;
        const size_t *position = positions;
#define READ_COLUMN(name)                                                                                              \
    member.name = (g_str_has_suffix(#name, "_ns") ? field_amount                                                       \
                                                  : field_bytes)(reader, json_array_get(row, *position++), #name);
        TREE_MEMBER_COLUMNS(READ_COLUMN)
        g_array_append_val(members, member);
    }
}

void read_tree(struct reader *reader, json_t *source) {
    json_t *object = field_enter(reader, source, "tree", JSON_OBJECT);
    if (!object)
        return;
    struct tree_record *tree = &reader->process->tree;
    *tree = (struct tree_record){
        field_amount(reader, KEY(object, "profiles")),         field_bytes(reader, KEY(object, "pss_bytes")),
        field_amount(reader, KEY(object, "unix_ns")),          field_bytes(reader, KEY(object, "outside_bytes")),
        field_bytes(reader, KEY(object, "last_shared_bytes")), g_array_new(FALSE, FALSE, sizeof(struct tree_step)),
        g_array_new(FALSE, FALSE, sizeof(struct tree_member))};
    json_t *steps = field_typed(reader, KEY(object, "steps"), JSON_ARRAY);
    FIELDS_EACH (reader, steps, pair) {
        struct tree_step step = {field_amount(reader, json_array_get(pair, 0), "the time"),
                                 field_bytes(reader, json_array_get(pair, 1), "the size")};
        g_array_append_val(tree->steps, step);
    }
    read_tree_members(reader, field_typed(reader, KEY(object, "members"), JSON_OBJECT), tree->members);
    json_object_del(source, "tree");
}
