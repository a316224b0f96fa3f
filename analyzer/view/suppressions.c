#include "analyzer/view/suppressions.h"

#include "analyzer/base/error.h"
#include "analyzer/base/text_file.h"
#include "analyzer/base/words.h"

#include <fnmatch.h>
#include <string.h>

#define PREFIX "leak:"

/* A pattern matches anywhere in a name. `*` is any text, `^` the name's start, and `$` its end and the pattern's. */
static char *make_glob(const char *pattern) {
    GString *glob = g_string_new(*pattern == '^' ? "" : "*");
    for (pattern += *pattern == '^'; *pattern && *pattern != '$'; pattern++) {
        if (strchr("?[\\", *pattern))
            g_string_append_c(glob, '\\');
        g_string_append_c(glob, *pattern);
    }
    return g_string_free(g_string_append(glob, *pattern ? "" : "*"), FALSE);
}

static bool read_line(char *line, struct suppression *entry, GError **error) {
    if (*line == '{')
        return error_set(error, "this is valgrind's format; write one " PREFIX "FUNCTION on each line");
    size_t kind_length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z "_-");
    if (line[kind_length] != ':' || line[kind_length + 1] == ':')
        return error_set(error, "'%.80s' does not start with '" PREFIX "'", line);
    if (!g_str_has_prefix(line, PREFIX)) {
        line[kind_length] = '\0';
        return error_set_unknown(error, "kind of suppression", line, (const char *[]){"leak", NULL});
    }
    entry->pattern = words_intern(g_strchug(line + strlen(PREFIX)));
    if (!*entry->pattern)
        return error_set(error, "no pattern follows '" PREFIX "'");
    entry->glob = make_glob(entry->pattern);
    return true;
}

struct reading {
    GArray *suppressions;
    const char *path;
};

static bool add_line(void *data, char *line, unsigned number, GError **error) {
    const struct reading *reading = data;
    struct suppression entry = {.file = words_intern(reading->path), .line = number};
    return read_line(line, &entry, error) && g_array_append_val(reading->suppressions, entry);
}

static bool read_file(GArray *suppressions, const char *path, GError **error) {
    g_autofree char *text = text_file_read(path, "file of suppressions", 1 << 20, error);
    return text && text_file_each_line(path, text, add_line, &(struct reading){suppressions, path}, error);
}

static void clear_entry(void *entry) {
    g_free(((struct suppression *)entry)->glob);
}

GArray *suppressions_read(const char *const *paths, GError **error) {
    g_autoptr(GArray) suppressions = g_array_new(FALSE, FALSE, sizeof(struct suppression));
    g_array_set_clear_func(suppressions, clear_entry);
    for (; *paths; paths++)
        if (!read_file(suppressions, *paths, error))
            return NULL;
    return g_steal_pointer(&suppressions);
}

struct matcher {
    GArray *suppressions; /* a copy, with the counts */
    struct names *names;
    GHashTable *answers; /* a struct suppression or NULL, by location */
};

static bool matches(const struct suppression *entry, const char *name) {
    return name && fnmatch(entry->glob, name, 0) == 0;
}

static struct suppression *match_location(struct matcher *matcher, const struct location *location) {
    void *answer = NULL;
    if (g_hash_table_lookup_extended(matcher->answers, location, NULL, &answer))
        return answer;
    const struct function *function = location->function;
    bool named = function->kind == FUNCTION_NAMED || function->kind == FUNCTION_CALL;
    const char *module = location->module ? words_intern(location->module->path) : NULL;
    for (unsigned i = 0; i < matcher->suppressions->len && !answer; i++) {
        struct suppression *entry = &g_array_index(matcher->suppressions, struct suppression, i);
        if (matches(entry, module) || matches(entry, location->file) ||
            (named && (matches(entry, function->name) || matches(entry, function->full_name))))
            answer = entry;
    }
    g_hash_table_insert(matcher->answers, (void *)location, answer);
    return answer;
}

/* The innermost frame that matches decides which entry is used. */
static struct suppression *match_stack(struct matcher *matcher, const struct process *process, int32_t stack) {
    for (; stack != NONE; stack = process->stacks[stack].parent) {
        const struct frame_names *names = names_of_stack(matcher->names, process, stack);
        for (size_t i = names->count; i-- > 0;) {
            struct suppression *entry = match_location(matcher, names->locations[i]);
            if (entry)
                return entry;
        }
    }
    return NULL;
}

struct suppressed {
    GArray *entries;
    GHashTable *rows;
};

static void *find_suppressed(struct view *view) {
    const GArray *given = view->options.suppressions;
    struct suppressed *suppressed = g_new(struct suppressed, 1);
    suppressed->entries = g_array_new(FALSE, FALSE, sizeof(struct suppression));
    suppressed->rows = g_hash_table_new(NULL, NULL);
    g_array_append_vals(suppressed->entries, given->data, given->len);
    g_autoptr(GHashTable) answers = g_hash_table_new(NULL, NULL);
    struct matcher matcher = {suppressed->entries, view->profile->names, answers};
    PROCESSES_EACH (view->profile, process) {
        ROWS_EACH (process, TABLE_LEAKS, row) {
            struct suppression *entry =
                match_stack(&matcher, process, row->stack) ?: match_stack(&matcher, process, row->other_stack);
            if (!entry)
                continue;
            g_hash_table_add(suppressed->rows, (void *)row);
            entry->count += row->leaks.count;
            entry->bytes += row->leaks.bytes;
        }
    }
    return suppressed;
}

static void destroy_suppressed(void *data) {
    struct suppressed *suppressed = data;
    g_array_unref(suppressed->entries);
    g_hash_table_unref(suppressed->rows);
    g_free(suppressed);
}

static const struct suppressed *suppressed_in(struct view *view) {
    static const struct analysis analysis = {find_suppressed, destroy_suppressed};
    return view_result(view, &analysis);
}

bool suppressions_hide(struct view *view, const struct row *leak) {
    return view->options.suppressions && g_hash_table_contains(suppressed_in(view)->rows, leak);
}

const GArray *suppressions_count(struct view *view) {
    return view->options.suppressions ? suppressed_in(view)->entries : NULL;
}

void suppressions_warn(struct view *view, GPtrArray *warnings) {
    const GArray *suppressions = suppressions_count(view);
    if (!suppressions)
        return;
    if (!profile_has_event(view->profile, "leaks")) {
        g_ptr_array_add(warnings,
                        g_strdup("--suppressions has no effect: leaks were not recorded (LIBPROF_EVENTS=+leaks)."));
        return;
    }
    g_autoptr(GPtrArray) used = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unused = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < suppressions->len; i++) {
        const struct suppression *entry = &g_array_index(suppressions, struct suppression, i);
        if (entry->count)
            g_ptr_array_add(used,
                            g_strdup_printf(PREFIX "%s (%s in %s block%s)", entry->pattern, BYTES_TEXT(entry->bytes),
                                            COUNT_TEXT(entry->count), words_plural(entry->count)));
        else
            g_ptr_array_add(unused, g_strdup_printf(PREFIX "%s (%s:%u)", entry->pattern, entry->file, entry->line));
    }
    g_autofree char *used_list = words_list(used, used->len), *unused_list = words_list(unused, unused->len);
    if (used->len)
        g_ptr_array_add(warnings, g_strdup_printf("Suppressed leaks are left out: %s.", used_list));
    if (unused->len)
        g_ptr_array_add(warnings, g_strdup_printf("Unused suppressions: %s.", unused_list));
}
