/* Adds the samples to a profile's JSON, as docs/format.md describes it. */
#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/document/edit.h"
#include "analyzer/wall/samples.h"
#include "common/sys.h"
#include "include/schema/kinds.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

enum { ROWS_OF_PERIOD = 32 };

struct merge {
    json_t *process;
    GHashTable *indexes; /* of frames and stacks, plus one, by their JSON */
    GHashTable *stacks;  /* by struct sleeps */
};

/* Takes the item, and returns its place in the list. */
static json_int_t add_once(struct merge *merge, const char *list_name, json_t *item) {
    json_t *list = json_object_get(merge->process, list_name);
    g_autofree char *text = json_dumps(item, JSON_COMPACT | JSON_ENCODE_ANY);
    char *key = g_strconcat(list_name, text, NULL);
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(merge->indexes, key));
    if (!place && json_array_append(list, item) == 0)
        place = json_array_size(list);
    g_hash_table_insert(merge->indexes, key, GSIZE_TO_POINTER(place));
    json_decref(item);
    return (json_int_t)place - 1;
}

static json_int_t find_module(struct merge *merge, const struct remote_frame *frame) {
    g_autofree char *path = g_utf8_make_valid(frame->path, -1);
    json_t *modules = json_object_get(merge->process, "modules");
    for (size_t i = 0; i < json_array_size(modules); i++) {
        const json_t *module = json_array_get(modules, i);
        if (!g_strcmp0(json_string_value(json_object_get(module, "build_id")), frame->build_id) &&
            (*frame->build_id || !g_strcmp0(json_string_value(json_object_get(module, "path")), path)))
            return (json_int_t)i;
    }
    struct stat status = {0};
    stat(frame->path, &status);
    return add_once(merge, "modules",
                    json_pack("{ss ss sI sI}", "path", path, "build_id", frame->build_id, "size",
                              (json_int_t)status.st_size, "mtime_ns",
                              (json_int_t)status.st_mtim.tv_sec * (json_int_t)SECOND_NS + status.st_mtim.tv_nsec));
}

static json_int_t add_call(struct merge *merge, json_int_t caller, json_t *frame) {
    json_int_t place = add_once(merge, "frames", frame);
    return add_once(merge, "stacks", json_pack("[II]", caller, place));
}

/* The frames of a stack that the library recorded, innermost first. */
static GPtrArray *list_frames(const struct merge *merge, json_int_t stack) {
    GPtrArray *frames = g_ptr_array_new();
    for (const json_t *row;
         stack > 0 && (row = json_array_get(json_object_get(merge->process, "stacks"), (size_t)stack));) {
        json_int_t frame = json_integer_value(json_array_get(row, 1)),
                   parent = json_integer_value(json_array_get(row, 0));
        g_ptr_array_add(frames, json_array_get(json_object_get(merge->process, "frames"), (size_t)frame));
        stack = parent < stack ? parent : -1;
    }
    return frames;
}

/* The thread has the Python frames with which it dropped the GIL, as far as its native frames are still those. */
static json_int_t add_stack(struct merge *merge, const struct sleeps *sleeps) {
    g_autoptr(GPtrArray) dropped = list_frames(merge, sleeps->python_stack);
    unsigned left = dropped->len;
    json_int_t stack = sleeps->is_cut ? add_call(merge, -1, json_string("[unknown callers]")) : -1;
    for (unsigned i = sleeps->frames->len; i-- > 0;) {
        const struct remote_frame *frame = &g_array_index(sleeps->frames, struct remote_frame, i);
        json_int_t offset = (json_int_t)(frame->offset & INT64_MAX);
        json_t *native =
            frame->path ? json_pack("[II]", find_module(merge, frame), offset) : json_pack("[iIi]", -1, offset, 0);
        left = left && json_equal(native, dropped->pdata[left - 1]) ? left - 1 : 0;
        stack = add_call(merge, stack, native);
        for (; left && json_is_object((json_t *)dropped->pdata[left - 1]); left--)
            stack = add_call(merge, stack, json_incref(dropped->pdata[left - 1]));
    }
    return add_call(merge, stack, json_string(sleeps->call));
}

static json_int_t stack_of(const struct merge *merge, const struct sleeps *sleeps) {
    return (json_int_t)GPOINTER_TO_SIZE(g_hash_table_lookup(merge->stacks, sleeps));
}

static int compare_in_period(const void *left, const void *right, void *period) {
    const struct sleeps *a = *(struct sleeps *const *)left, *b = *(struct sleeps *const *)right;
    int64_t a_ns = a->by_period_ns[*(const int *)period], b_ns = b->by_period_ns[*(const int *)period];
    return (a_ns < b_ns) - (a_ns > b_ns);
}

static void add_period(struct merge *merge, GPtrArray *all, int period, int64_t period_ns) {
    json_t *list = json_array();
    json_int_t total_ns = 0, total_count = 0;
    g_ptr_array_sort_with_data(all, compare_in_period, &period);
    for (unsigned i = 0; i < all->len; i++) {
        const struct sleeps *sleeps = all->pdata[i];
        json_int_t time_ns = sleeps->by_period_ns[period];
        json_int_t count = (json_int_t)((double)sleeps->samples * (double)time_ns / (double)MAX(sleeps->off_cpu_ns, 1));
        total_ns += time_ns;
        total_count += count;
        if (time_ns && i < ROWS_OF_PERIOD)
            json_array_append_new(list,
                                  json_pack("[iIiII]", sleeps->thread, stack_of(merge, sleeps), -1, time_ns, count));
    }
    json_array_insert_new(list, 0, json_pack("[II]", total_ns, total_count));
    json_int_t start_ns = period * period_ns,
               duration_ns = json_integer_value(json_object_get(merge->process, "duration_ns"));
    json_int_t end_ns = duration_ns > start_ns ? MIN(start_ns + period_ns, duration_ns) : start_ns + period_ns;
    if (total_ns)
        json_array_append_new(json_object_get(merge->process, "history"),
                              json_pack("{sI sI sO}", "start_ns", start_ns, "end_ns", end_ns, "wall", list));
    json_decref(list);
}

/* The row has the columns of common/writer/times.c. */
static void add_slice(struct merge *merge, const struct stretch *stretch) {
    json_t *rows = json_object_get(json_object_get(merge->process, "slices"), "rows");
    if (stretch->sleeps && stack_of(merge, stretch->sleeps))
        json_array_append_new(rows,
                              json_pack("[iIIsI iiiiiiii]", stretch->sleeps->thread, (json_int_t)stretch->start_ns,
                                        (json_int_t)(stretch->end_ns - stretch->start_ns), "other",
                                        stack_of(merge, stretch->sleeps), -1, 0, -1, -1, 0, 0, 0, 0));
}

static void merge_process(json_t *process, const struct samples *samples) {
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    struct merge merge = {process, indexes, stacks};
    json_t *rows = json_array();
    GHashTableIter at;
    g_hash_table_iter_init(&at, samples->sleeps);
    for (void *value; g_hash_table_iter_next(&at, NULL, &value);) {
        const struct sleeps *sleeps = value;
        if (sleeps->thread >= json_array_size(json_object_get(process, "threads")))
            continue;
        json_int_t stack = add_stack(&merge, sleeps);
        g_hash_table_insert(stacks, value, GSIZE_TO_POINTER(stack));
        g_ptr_array_add(all, value);
        json_array_append_new(rows, json_pack("[iIII]", sleeps->thread, stack, (json_int_t)sleeps->samples,
                                              (json_int_t)sleeps->off_cpu_ns));
    }
    json_object_set_new(process, "wall",
                        json_pack("{s[ssss] so}", "columns", "thread", "stack", "samples", "off_cpu_ns", "rows", rows));
    for (int period = 0; period < SAMPLES_PERIODS; period++)
        add_period(&merge, all, period, samples->period_ns);
    for (size_t i = 0; i < SAMPLES_STRETCHES; i++)
        add_slice(&merge, &samples->stretches[i]);
}

static bool merge_if_sampled(json_t *process, const void *sampler) {
    const struct samples *samples =
        sampler_samples_of(sampler, json_string_value(json_object_get(process, "id")) ?: "");
    bool is_sampled = samples && g_hash_table_size(samples->sleeps);
    if (is_sampled)
        merge_process(process, samples);
    return is_sampled;
}

void sampler_merge(const struct sampler *sampler, char *const *paths) {
    for (; *paths; paths++) {
        g_autoptr(GError) error = NULL;
        if (!edit_profile(*paths, merge_if_sampled, sampler, &error))
            error_print("the samples of the wall event are lost: %s", error->message);
    }
}
