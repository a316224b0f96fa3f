#include "analyzer/view/suppression_list.h"

#include "analyzer/base/error.h"
#include "analyzer/base/text_file.h"
#include "analyzer/base/words.h"

#include <fnmatch.h>
#include <string.h>

/* After libprof's kinds come ThreadSanitizer's others, which are passed over. */
const char *const suppression_kinds[] = {"leak",   "deadlock",        "race", "race_top", "mutex", "thread",
                                         "signal", "called_from_lib", NULL};

/* A pattern matches anywhere in a name. `*` is any text, `^` the name's start, and `$` its end and the pattern's. */
static const char *make_glob(const char *pattern) {
    g_autoptr(GString) glob = g_string_new(*pattern == '^' ? "" : "*");
    for (pattern += *pattern == '^'; *pattern && *pattern != '$'; pattern++) {
        if (strchr("?[\\", *pattern))
            g_string_append_c(glob, '\\');
        g_string_append_c(glob, *pattern);
    }
    return words_intern_exact(g_string_append(glob, *pattern ? "" : "*")->str);
}

struct reading {
    GArray *suppressions;
    const char *path;
};

static bool add_line(void *data, char *line, unsigned number, GError **error) {
    const struct reading *reading = data;
    if (*line == '{')
        return error_set(error, "this is valgrind's format; write one leak:FUNCTION on each line");
    size_t kind_length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z "_-");
    if (line[kind_length] != ':' || line[kind_length + 1] == ':')
        return error_set(error, "'%.80s' does not start with 'leak:' or 'deadlock:'", line);
    line[kind_length] = '\0';
    struct suppression entry = {
        .pattern = words_intern(g_strchug(line + kind_length + 1)), words_intern(reading->path), number};
    if (!g_strv_contains(suppression_kinds, line))
        return error_set_unknown(error, "kind of suppression", line, suppression_kinds);
    if (!*entry.pattern)
        return error_set(error, "no pattern follows '%s:'", line);
    entry.glob = make_glob(entry.pattern);
    for (; entry.kind < SUPPRESSION_KINDS; entry.kind++)
        if (g_str_equal(line, suppression_kinds[entry.kind]))
            g_array_append_val(reading->suppressions, entry);
    return true;
}

static bool read_file(GArray *suppressions, const char *path, GError **error) {
    g_autofree char *text = text_file_read(path, "file of suppressions", 1 << 20, error);
    return text && text_file_each_line(path, text, add_line, &(struct reading){suppressions, path}, error);
}

GArray *suppressions_read(const char *const *paths, GError **error) {
    g_autoptr(GArray) suppressions = g_array_new(FALSE, FALSE, sizeof(struct suppression));
    for (; *paths; paths++)
        if (!read_file(suppressions, *paths, error))
            return NULL;
    return g_steal_pointer(&suppressions);
}

GArray *suppressions_of_process(const struct process *process) {
    struct reading reading = {g_array_new(FALSE, FALSE, sizeof(struct suppression)), "__lsan_default_suppressions"};
    const json_t *lines = json_object_get(json_object_get(process->source, "leak_scan"), "suppressions");
    for (unsigned i = 0; i < json_array_size(lines); i++) {
        g_autofree char *line = g_strdup(json_string_value(json_array_get(lines, i)) ?: "");
        add_line(&reading, g_strstrip(line), i + 1, NULL);
    }
    return reading.suppressions;
}

static bool matches(const struct suppression *entry, const char *name) {
    return name && fnmatch(entry->glob, name, 0) == 0;
}

static bool matches_joined(const struct suppression *entry, const char *first, const char *second) {
    g_autofree char *name = g_strconcat(first, second, NULL);
    return matches(entry, name);
}

/* A profile does not say which overload was called. The pattern must name the operator, or "std::" would match it. */
static bool matches_operator_new(const struct suppression *entry, const char *name) {
    static const char *const overloads[] = {"(unsigned long)", "(unsigned long, std::nothrow_t const&)",
                                            "(unsigned long, std::align_val_t)",
                                            "(unsigned long, std::align_val_t, std::nothrow_t const&)"};
    for (size_t i = 0;
         g_str_has_prefix(name, "operator new") && strstr(entry->pattern, "new") && i < G_N_ELEMENTS(overloads); i++)
        if (matches_joined(entry, name, overloads[i]))
            return true;
    return false;
}

static bool matches_location(const struct suppression *entry, const struct location *location) {
    const struct function *function = location->function;
    if (matches(entry, location->file) || (location->module && matches(entry, words_intern(location->module->path))))
        return true;
    if (function->kind != FUNCTION_NAMED && function->kind != FUNCTION_CALL)
        return false;
    /* A sanitizer's stacks have its own name for a function of the C library that it replaces. */
    return matches(entry, function->name) || matches(entry, function->full_name) ||
           (strstr(entry->pattern, "interceptor_") && matches_joined(entry, "__interceptor_", function->name)) ||
           (function->kind == FUNCTION_CALL && matches_operator_new(entry, function->name));
}

bool suppression_matches(const struct suppression *entry, struct names *names, const struct process *process,
                         int32_t stack) {
    const struct frame_names *found = names_of_stack(names, process, stack);
    for (size_t i = 0; i < found->count; i++)
        if (matches_location(entry, found->locations[i]))
            return true;
    g_autoptr(GPtrArray) aliases = names_aliases(names, process, process->stacks[stack].frame);
    POINTERS_EACH (const char, aliases, alias)
        if (matches(entry, alias))
            return true;
    return false;
}
