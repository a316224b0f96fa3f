#include "analyzer/names/name_list.h"

#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/text_file.h"

#include <string.h>

enum {
    MOST_FILE_BYTES = 64 << 10,
    MOST_ANSWERS = 1 << 14, /* a server meets new names for ever */
};

static const unsigned char built_in_text[] = {
#include "analyzer/names/names_txt.inc"
    0};

static const char *const kind_words[NAME_KINDS + 1] = {
    [NAME_WRAPPER] = "wrapper",           [NAME_WRAPPER_RUST] = "wrapper-rust",
    [NAME_WRAPPER_FILE] = "wrapper-file", [NAME_WRAPPER_MODULE] = "wrapper-module",
    [NAME_RUNTIME] = "runtime",           [NAME_CONTAINER] = "container",
    [NAME_ALLOCATOR] = "allocator",       [NAME_LOCK] = "lock",
    [NAME_LOCK_METHOD] = "lock-method",   [NAME_UNLOCK] = "unlock",
    [NAME_CONDITION] = "condition",       [NAME_JIT_RUNTIME] = "jit-runtime",
    [NAME_JIT_PACKAGE] = "jit-package",   [NAME_TEST_RUNNER] = "test-runner",
    [NAME_BUILD_TOOL] = "build-tool",     [NAME_MANAGED] = "managed",
};

struct entry {
    enum name_kind kind;
    GRegex *regex;
};

struct name_list {
    GArray *entries;
    GHashTable *answers[NAME_KINDS]; /* of last_match, since many locations share a name and each match allocates */
};

static bool add_line(void *data, char *line, unsigned number G_GNUC_UNUSED, GError **error) {
    struct name_list *list = data;
    if (!g_utf8_validate(line, -1, NULL))
        return error_set(error, "it is not UTF-8 text");
    g_auto(GStrv) parts = g_regex_split_simple("^([\\w-]+)\\s*:(?!:)(.*?)(?:\\s#.*)?$", line, 0, 0);
    if (g_strv_length(parts) < 3)
        return error_set(error, "'%.80s' does not start with a kind, such as 'wrapper:'", line);
    enum name_kind kind = NAME_WRAPPER;
    while (kind < NAME_KINDS && strcmp(parts[1], kind_words[kind]) != 0)
        kind++;
    if (kind == NAME_KINDS)
        return error_set_unknown(error, "kind of name", parts[1], kind_words + NAME_WRAPPER);
    const char *pattern = g_strstrip(parts[2]);
    if (!*pattern)
        return error_set(error, "no pattern follows '%s:'", kind_words[kind]);
    GRegex *regex = g_regex_new(pattern, 0, 0, error);
    if (!regex)
        return false;
    g_array_append_vals(list->entries, &(struct entry){kind, regex}, 1);
    return !g_regex_match(regex, "", 0, NULL) ||
           error_set(error, "'%.80s' matches the empty name, and so perhaps every name", pattern);
}

/* Each match allocates 20 KiB. Only the kinds of locks depend on the order of their lines. */
static void join_lines(struct name_list *list, enum name_kind kind) {
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (unsigned i = list->entries->len; i-- > 0;) {
        const struct entry *entry = &g_array_index(list->entries, struct entry, i);
        if (entry->kind != kind)
            continue;
        g_string_append_printf(pattern, "%s(?:%s)", pattern->len ? "|" : "(?|", g_regex_get_pattern(entry->regex));
        g_regex_unref(entry->regex);
        g_array_remove_index(list->entries, i);
    }
    g_array_append_vals(list->entries,
                        &(struct entry){kind, g_regex_new(g_string_append_c(pattern, ')')->str, 0, 0, NULL)}, 1);
}

static struct name_list *create(void) {
    struct name_list *list = g_new0(struct name_list, 1);
    list->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        list->answers[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) error = NULL;
    if (!text_file_each_line("names.txt", (const char *)built_in_text, add_line, list, &error))
        g_error("%s", error->message);
    for (enum name_kind kind = NAME_WRAPPER; kind < NAME_LOCK; kind++)
        join_lines(list, kind);
    return list;
}

struct name_list *name_list_built_in(void) {
    static struct name_list *list;
    return list ?: (list = create());
}

struct name_list *name_list_read(const char *const *paths, GError **error) {
    struct name_list *list = create();
    for (; *paths; paths++) {
        g_autofree char *text = text_file_read(*paths, "file of names", MOST_FILE_BYTES, error);
        if (!text || !text_file_each_line(*paths, text, add_line, list, error)) {
            name_list_destroy(list);
            return NULL;
        }
    }
    return list;
}

void name_list_destroy(struct name_list *list) {
    ARRAY_EACH (const struct entry, list->entries, entry)
        g_regex_unref(entry->regex);
    g_array_unref(list->entries);
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        g_hash_table_unref(list->answers[kind]);
    g_free(list);
}

/* The position, from 1, of the last entry of that kind that matches; or 0. */
static unsigned last_match(struct name_list *list, enum name_kind kind, const char *name) {
    GHashTable *answers = list->answers[kind];
    void *answer;
    if (g_hash_table_lookup_extended(answers, name, NULL, &answer))
        return GPOINTER_TO_UINT(answer);
    unsigned position = list->entries->len;
    for (; position > 0; position--) {
        const struct entry *entry = &g_array_index(list->entries, struct entry, position - 1);
        if (entry->kind == kind && g_regex_match(entry->regex, name, 0, NULL))
            break;
    }
    if (g_hash_table_size(answers) >= MOST_ANSWERS)
        g_hash_table_remove_all(answers);
    g_hash_table_insert(answers, g_strdup(name), GUINT_TO_POINTER(position));
    return position;
}

bool name_list_has(struct name_list *list, enum name_kind kind, const char *name) {
    return name && last_match(list, kind, name);
}

bool name_list_has_runtime(struct name_list *list, const struct module *module) {
    return module && name_list_has(list, NAME_RUNTIME, module->name);
}

bool name_list_has_jit(struct name_list *list, enum name_kind kind, const struct location *location) {
    return !location->module && !location->is_python && location->function->kind == FUNCTION_NAMED &&
           (name_list_has(list, kind, location->file) || name_list_has(list, kind, location->function->name));
}

bool name_list_has_wrapper(struct name_list *list, const struct location *location) {
    const struct module *module = location->module;
    const char *name = location->function->name, *file = location->file;
    if (name_list_has_runtime(list, module) || (module && name_list_has(list, NAME_WRAPPER_MODULE, module->name)) ||
        name_list_has(list, NAME_WRAPPER_FILE, file) || name_list_has_jit(list, NAME_JIT_RUNTIME, location))
        return true;
    bool may_be_rust = !file || g_str_has_suffix(file, ".rs");
    return location->function->kind == FUNCTION_NAMED &&
           ((may_be_rust && name_list_has(list, NAME_WRAPPER_RUST, name)) || name_list_has(list, NAME_WRAPPER, name));
}

enum name_kind name_list_lock_kind(struct name_list *list, const char *name) {
    unsigned last = 0;
    for (enum name_kind kind = NAME_LOCK; kind < NAME_KINDS; kind++) {
        unsigned position = last_match(list, kind, name);
        last = MAX(last, position);
    }
    return last ? g_array_index(list->entries, struct entry, last - 1).kind : NAME_NONE;
}
