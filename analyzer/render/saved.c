#include "analyzer/render/saved.h"

#include "analyzer/base/progress.h"
#include "analyzer/names/names.h"

#include <inttypes.h>
#include <string.h>

struct strings {
    json_t *list;
    GHashTable *indexes; /* plus one, by interned string */
};

static int string_index(struct strings *strings, const char *text) {
    if (!text)
        return NONE;
    int index = GPOINTER_TO_INT(g_hash_table_lookup(strings->indexes, text)) - 1;
    if (index == NONE) {
        index = (int)json_array_size(strings->list);
        json_array_append_new(strings->list, json_string(text));
        g_hash_table_insert(strings->indexes, (void *)text, GINT_TO_POINTER(index + 1));
    }
    return index;
}

static json_t *list_problems(struct names *names, const struct process *process, GHashTable *unnamed) {
    json_t *problems = json_array();
    for (int i = NONE; i < (int)process->module_count; i++) {
        const struct module *module = i == NONE ? NULL : process->modules[i];
        const char *problem = g_hash_table_contains(unnamed, module) ? names_module_problem(names, module) : NULL;
        if (problem)
            json_array_append_new(problems, json_pack("{si ss}", "module", i, "problem", problem));
    }
    return problems;
}

static json_t *list_losses(struct names *names, const struct process *process) {
    json_t *losses = json_array();
    for (size_t i = 0; i < process->module_count; i++)
        if (names_module_loss(names, process->modules[i]))
            json_array_append_new(
                losses, json_pack("{si ss}", "module", (int)i, "loss", names_module_loss(names, process->modules[i])));
    return losses;
}

static json_t *list_unfolded(struct names *names, const struct process *process, struct strings *strings) {
    json_t *rows = json_array();
    for (int32_t stack = 0; stack < (int32_t)process->stack_count; stack++) {
        /* A label has no row, and may have been added since the process was read. */
        if (process->frames[process->stacks[stack].frame].label)
            continue;
        const struct frame_names *found = names_of_stack(names, process, stack);
        const struct function *function = found->locations[0]->function;
        if (found != names_if_known(process, process->stacks[stack].frame))
            json_array_append_new(rows, json_pack("[iii]", stack, string_index(strings, function->name),
                                                  string_index(strings, function->full_name)));
    }
    return rows;
}

/* Every frame is named, since tables that this release does not know may refer to any. */
static json_t *name_frames(struct names *names, const struct process *process) {
    for (size_t i = 0; i < process->lock_count; i++)
        if (process->locks[i].frame != NONE)
            names_of_data(names, process, process->locks[i].frame);
    ARRAY_EACH (const struct retainer, process->retainers, root)
        if (root->frame != NONE)
            names_of_data(names, process, root->frame);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) unnamed = g_hash_table_new(NULL, NULL);
    struct strings strings = {json_array(), indexes};
    json_t *rows = json_array();
    for (int32_t frame = 0; frame < (int32_t)process->frame_count; frame++) {
        if (process->frames[frame].label || process->frames[frame].python_names)
            continue;
        const struct frame_names *found = names_of_frame(names, process, frame);
        for (size_t i = 0; i < found->count; i++) {
            const struct location *location = found->locations[i];
            bool named = location->function->kind == FUNCTION_NAMED;
            int name = string_index(&strings, location->function->name);
            int full_name = string_index(&strings, location->function->full_name);
            json_array_append_new(rows,
                                  json_pack("[iiiiiiI]", frame, name, full_name, string_index(&strings, location->file),
                                            location->line, named, (json_int_t)location->code_bytes));
            if (!named)
                g_hash_table_add(unnamed, (void *)process->frames[frame].module);
        }
    }
    json_t *unfolded = list_unfolded(names, process, &strings);
    return json_pack("{so so so s{s[sssssss] so} so}", "strings", strings.list, "unfolded", unfolded, "losses",
                     list_losses(names, process), "frames", "columns", "frame", "function", "full_name", "file", "line",
                     "named", "bytes", "rows", rows, "problems", list_problems(names, process, unnamed));
}

void saved_write(struct profile *profile, FILE *out) {
    fputs("{\"format\":\"libprof\",\"version\":1,\"processes\":[", out);
    size_t done = 0;
    PROCESSES_EACH (profile, process) {
        progress_show("Saving processes", done, profile->processes->len);
        g_autoptr(json_t) names = name_frames(profile->names, process);
        fputs(done++ ? ",\n" : "\n", out);
        /* The process's own text, with one more key before its closing brace. */
        fwrite(process->source_text, 1, strlen(process->source_text) - 1, out);
        fputs(",\n\"names\":", out);
        json_dumpf(names, out, JSON_COMPACT);
        fputc('}', out);
    }
    fputc(']', out);
    if (profile->discarded)
        fprintf(out, ",\"discarded\":%" PRId64, profile->discarded);
    fputs("}\n", out);
}
