/* Modules, frames and stacks, and the names of a saved profile. */
#include "analyzer/base/words.h"
#include "analyzer/input/fields.h"
#include "analyzer/names/names.h"

enum {
    MAX_STACK_DEPTH = 200000, /* above the largest LIBPROF_DEPTH */
    MAX_INLINED = 1000,
    MAX_MEAN_INLINED = 50,
    SPARE_INLINED = 1000000,
};

static void read_modules(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "modules", JSON_ARRAY);
    process->modules = g_new(const struct module *, json_array_size(list));
    FIELDS_EACH (reader, list, item) {
        field_typed(reader, item, "the module", JSON_OBJECT);
        const char *path = words_intern_exact(field_string(reader, KEY(item, "path")));
        struct module module = {
            path, words_intern(words_base_name(path)), words_intern(field_string(reader, KEY(item, "build_id"))),
            field_integer(reader, KEY(item, "size"), 0), field_integer(reader, KEY(item, "mtime_ns"), 0)};
        process->modules[process->module_count++] = profile_intern_module(reader->profile, &module);
    }
}

static const struct module *read_module_index(struct reader *reader, json_t *value) {
    int32_t index = field_index(reader, value, "module", reader->process->module_count);
    return index == NONE ? NULL : reader->process->modules[index];
}

static struct frame read_python_frame(struct reader *reader, json_t *item) {
    struct names *names = reader->profile->names;
    const char *name = field_string(reader, KEY(item, "function"));
    name = *name ? name : "[python]";
    int64_t line = field_amount(reader, KEY(item, "line"));
    const struct location *location = names_intern_location(
        names, &(struct location){names_intern_function(names, name, name, FUNCTION_NAMED),
                                  field_string(reader, KEY(item, "file")), (int)MIN(line, INT_MAX), .is_python = true});
    reader->process->python.has_frames = true;
    return (struct frame){.python_names = names_keep(names, &location, 1)};
}

static void read_python(struct reader *reader, json_t *source) {
    json_t *python = field_enter(reader, source, "python", JSON_OBJECT);
    reader->process->python.module = read_module_index(reader, json_object_get(python, "module"));
    reader->process->python.version = field_amount(reader, KEY(python, "version"));
    reader->process->python.is_known = json_is_true(json_object_get(python, "known"));
}

static struct frame read_frame(struct reader *reader, json_t *item) {
    if (json_is_object(item))
        return read_python_frame(reader, item);
    if (json_string_length(item) && *json_string_value(item))
        return (struct frame){.label = words_intern(json_string_value(item))};
    if (json_array_size(item) < 2)
        field_fail(reader, "a frame is a label or [module, offset]");
    return (struct frame){
        .module = read_module_index(reader, json_array_get(item, 0)),
        .address = (uint64_t)field_integer(reader, json_array_get(item, 1), "the offset", 0),
        .first_seen_ns = field_integer(reader, json_array_get(item, 2), "first_seen_ns", 0),
    };
}

static void read_stacks(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "stacks", JSON_ARRAY);
    process->stacks = g_new(struct stack, json_array_size(list));
    g_autofree uint32_t *depths = g_new(uint32_t, json_array_size(list));
    FIELDS_EACH (reader, list, item) {
        struct stack stack = {field_index(reader, json_array_get(item, 0), "earlier stack", process->stack_count),
                              field_index(reader, json_array_get(item, 1), "frame", process->frame_count)};
        if (stack.frame == NONE)
            field_fail(reader, "a stack is [parent, frame]");
        depths[process->stack_count] = stack.parent == NONE ? 1 : depths[stack.parent] + 1;
        if (depths[process->stack_count] > MAX_STACK_DEPTH)
            field_fail(reader, "the stack is deeper than the limit of %d frames", MAX_STACK_DEPTH);
        process->stacks[process->stack_count++] = stack;
    }
}

void read_frames(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    read_modules(reader, source);
    read_python(reader, source);
    json_t *list = field_enter(reader, source, "frames", JSON_ARRAY);
    process->frames = g_new(struct frame, json_array_size(list));
    FIELDS_EACH (reader, list, item)
        process->frames[process->frame_count++] = read_frame(reader, item);
    process->name_cache = g_malloc0(sizeof(struct name_cache) + process->frame_count * sizeof(void *));
    process->name_cache->count = process->frame_count;
    read_stacks(reader, source);
    process->unknown_stack = process_add_marker(process, "[unknown]");
}

enum { FRAME, FUNCTION, FULL_NAME, FILE_NAME, LINE, NAMED, CODE_BYTES, NAME_COLUMNS };

struct name_table {
    json_t *strings;
    size_t positions[NAME_COLUMNS];
};

static const char *read_string_index(struct reader *reader, const struct name_table *table, json_t *row, int column) {
    json_t *value = json_array_get(row, table->positions[column]);
    int32_t index = field_index(reader, value, "string", json_array_size(table->strings));
    return index == NONE ? NULL : field_string(reader, json_array_get(table->strings, (size_t)index), "the string");
}

static const struct location *read_location(struct reader *reader, const struct name_table *table, json_t *row,
                                            struct location location) {
    const char *name = read_string_index(reader, table, row, FUNCTION);
    const char *full_name = read_string_index(reader, table, row, FULL_NAME) ?: name;
    if (!name || !*name || !*full_name) {
        field_fail(reader, "the function has no name");
        return NULL;
    }
    bool named = field_integer(reader, json_array_get(row, table->positions[NAMED]), "named", 1);
    int64_t line = field_amount(reader, json_array_get(row, table->positions[LINE]), "line");
    location.function =
        names_intern_function(reader->profile->names, name, full_name, named ? FUNCTION_NAMED : FUNCTION_UNNAMED);
    location.file = read_string_index(reader, table, row, FILE_NAME);
    location.code_bytes = field_amount(reader, json_array_get(row, table->positions[CODE_BYTES]), "bytes");
    location.line = (int)MIN(line, INT_MAX);
    return names_intern_location(reader->profile->names, &location);
}

/* Each name becomes a call in every stack that has its frame, so a small file could ask for a huge tree. */
static void limit_inlining(struct reader *reader) {
    const struct process *process = reader->process;
    size_t count = 0;
    for (size_t i = 0; !reader->failed && i < process->stack_count; i++) {
        const struct frame_names *names = process->frames[process->stacks[i].frame].saved_names;
        count += names ? names->count : 0;
    }
    reader->index = SIZE_MAX;
    if (count > process->stack_count * MAX_MEAN_INLINED + SPARE_INLINED)
        field_fail(reader, "the stacks' frames have more names than the limit of %d on average", MAX_MEAN_INLINED);
}

static void read_unfolded(struct reader *reader, json_t *names, json_t *strings) {
    struct process *process = reader->process;
    const struct name_table table = {strings, {[FUNCTION] = 1, [FULL_NAME] = 2}};
    json_t *rows = field_typed(reader, KEY(names, "unfolded"), JSON_ARRAY);
    FIELDS_EACH (reader, rows, row) {
        int32_t stack = field_index(reader, json_array_get(row, 0), "stack", process->stack_count);
        const struct frame_names *folded =
            stack == NONE ? NULL : process->frames[process->stacks[stack].frame].saved_names;
        const char *name = read_string_index(reader, &table, row, FUNCTION),
                   *full_name = read_string_index(reader, &table, row, FULL_NAME);
        if (reader->failed || !folded || !name || !*name || !full_name || !*full_name) {
            field_fail(reader, "an unfolded name is [stack, function, full_name], for a frame that has names");
            break;
        }
        g_autofree const struct location **locations = g_memdup2(folded->locations, folded->count * sizeof(void *));
        struct location outermost = *locations[0];
        outermost.function = names_intern_function(reader->profile->names, name, full_name, FUNCTION_NAMED);
        locations[0] = names_intern_location(reader->profile->names, &outermost);
        process->unfolded = process->unfolded ?: g_hash_table_new(NULL, NULL);
        g_hash_table_insert(process->unfolded, GINT_TO_POINTER(stack),
                            (void *)names_keep(reader->profile->names, locations, folded->count));
    }
}

static void read_losses_of_names(struct reader *reader, json_t *names) {
    json_t *losses = field_typed(reader, KEY(names, "losses"), JSON_ARRAY);
    FIELDS_EACH (reader, losses, item)
        names_set_loss(reader->profile->names, read_module_index(reader, json_object_get(item, "module")),
                       field_string(reader, KEY(item, "loss")));
}

void read_saved_names(struct reader *reader, json_t *source) {
    static const char *const columns[] = {"frame", "function", "full_name", "file", "line", "named", "bytes", NULL};
    struct process *process = reader->process;
    json_t *names = field_enter(reader, source, "names", JSON_OBJECT);
    struct name_table table = {field_typed(reader, KEY(names, "strings"), JSON_ARRAY), {0}};
    json_t *problems = field_typed(reader, KEY(names, "problems"), JSON_ARRAY);
    json_t *rows = field_table(reader, field_typed(reader, KEY(names, "frames"), JSON_OBJECT), columns, FULL_NAME,
                               table.positions);
    const struct location *locations[MAX_INLINED];
    size_t count = 0;
    FIELDS_EACH (reader, rows, row) {
        json_t *value = json_array_get(row, table.positions[FRAME]);
        int32_t index = field_index(reader, value, "frame", process->frame_count - 1);
        if (index == NONE || count == MAX_INLINED) {
            field_fail(reader, "a name needs a frame, and a frame has at most %d names", MAX_INLINED);
            break;
        }
        struct frame *frame = &process->frames[index];
        locations[count] =
            read_location(reader, &table, row, (struct location){.inlined = count > 0, .module = frame->module});
        count++;
        if (json_equal(value, json_array_get(json_array_get(rows, reader->index + 1), table.positions[FRAME])))
            continue;
        frame->saved_names = names_keep(reader->profile->names, locations, count);
        count = 0;
    }
    FIELDS_EACH (reader, problems, item)
        names_set_problem(reader->profile->names, read_module_index(reader, json_object_get(item, "module")),
                          field_string(reader, KEY(item, "problem")));
    read_unfolded(reader, names, table.strings);
    read_losses_of_names(reader, names);
    limit_inlining(reader);
}
