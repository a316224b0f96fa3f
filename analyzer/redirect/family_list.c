#include "analyzer/redirect/family_list.h"

#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/text_file.h"
#include "analyzer/redirect/shapes.h"

#include <fnmatch.h>
#include <string.h>

static const unsigned char built_in_text[] = {
#include "analyzer/redirect/allocators_txt.inc"
    0};

static const char *const family_words[] = {
    [FAMILY_STANDARD] = "standard", [FAMILY_JEMALLOC] = "jemalloc", [FAMILY_MIMALLOC] = "mimalloc",
    [FAMILY_TCMALLOC] = "tcmalloc", [FAMILY_GOOGLE] = "google",     [FAMILY_RUST] = "rust"};

static const char *const list_words[LISTS] = {[LIST_OTHER] = "other",
                                              [LIST_MARK] = "mark",
                                              [LIST_TRIPWIRE] = "tripwire",
                                              [LIST_SOURCE] = "source",
                                              [LIST_PART] = "part"};

static const struct {
    const char *word;
    enum plan_form form;
    enum plan_role role;
} row_words[] = {
    {.word = ""},
    {"text", .form = FORM_TEXT},
    {"text-or-given", .form = FORM_TEXT_OR_GIVEN},
    {"in-place", .form = FORM_IN_PLACE},
    {"through", .form = FORM_THROUGH},
    {"pair", .form = FORM_PAIR},
    {"heap", .role = ROLE_DESTROY_HEAP},
    {"control", .role = ROLE_CONTROL},
    {"control-mib", .role = ROLE_CONTROL_BY_MIB},
};

struct lists {
    GArray *prefixes, *rows[G_N_ELEMENTS(family_words)];
    GPtrArray *patterns[LISTS], *needles[LISTS]; /* for each pattern, a part that every match has */
};

static void add_patterns(struct lists *lists, enum family_list list, const char *text) {
    g_auto(GStrv) patterns = g_strsplit(text, " ", 0);
    for (char **pattern = patterns; *pattern; pattern++) {
        const char *needle = *pattern + strspn(*pattern, "*");
        g_ptr_array_add(lists->patterns[list], g_strdup(*pattern));
        g_ptr_array_add(lists->needles[list], g_strndup(needle, strcspn(needle, "*?[")));
    }
}

/* `parts` are the name, the arguments and what follows them. */
static bool read_row(char *const *parts, struct family_row *row, GError **error) {
    g_auto(GStrv) words = g_strsplit(g_strchug(parts[2]), " ", 1 + PLAN_HELPERS);
    const char *cause = shapes_parse(parts[1], &row->shape);
    size_t kind = 0;
    while (kind < G_N_ELEMENTS(row_words) && !g_str_equal(row_words[kind].word, *words ?: ""))
        kind++;
    if (kind == G_N_ELEMENTS(row_words) || (cause && !*words))
        return error_set(error, "%s", *words ? "an unknown word follows the arguments" : cause);
    row->pattern = g_intern_string(parts[0]);
    row->shape.form = (uint8_t)row_words[kind].form;
    row->role = row_words[kind].role;
    for (size_t i = 0; *words && words[i + 1]; i++)
        row->helpers[i] = g_intern_string(words[i + 1]);
    return true;
}

static bool add_line(void *data, char *line, unsigned number G_GNUC_UNUSED, GError **error) {
    struct lists *lists = data;
    g_auto(GStrv) halves = g_strsplit(line, ": ", 2);
    if (!halves[1])
        return error_set(error, "it has no colon");
    for (enum family_list list = 0; list < LISTS; list++) {
        if (g_str_equal(halves[0], list_words[list])) {
            add_patterns(lists, list, halves[1]);
            return true;
        }
    }
    g_auto(GStrv) kinds = g_strsplit(halves[0], " ", 0);
    g_auto(GStrv) parts = g_strsplit_set(halves[1], "()", 3);
    bool is_prefix = g_str_equal(kinds[0], "prefix");
    struct family_row row = {0};
    if (!is_prefix && g_strv_length(parts) < 3)
        return error_set(error, "the function has no arguments");
    if (!is_prefix && !read_row(parts, &row, error))
        return false;
    for (enum family family = 0; family < G_N_ELEMENTS(family_words); family++) {
        if (!g_strv_contains((const char *const *)kinds, family_words[family]))
            continue;
        if (is_prefix)
            g_array_append_vals(lists->prefixes, &(struct family_prefix){g_intern_string(parts[0]), family, !!parts[1]},
                                1);
        else
            g_array_append_val(lists->rows[family], row);
    }
    return true;
}

static const struct lists *built_in(void) {
    static struct lists lists;
    if (lists.prefixes)
        return &lists;
    lists.prefixes = g_array_new(FALSE, FALSE, sizeof(struct family_prefix));
    for (size_t i = 0; i < G_N_ELEMENTS(lists.rows); i++)
        lists.rows[i] = g_array_new(FALSE, FALSE, sizeof(struct family_row));
    for (size_t i = 0; i < LISTS; i++) {
        lists.patterns[i] = g_ptr_array_new();
        lists.needles[i] = g_ptr_array_new();
    }
    g_autoptr(GError) error = NULL;
    if (!text_file_each_line("allocators.txt", (const char *)built_in_text, add_line, &lists, &error))
        g_error("%s", error->message);
    return &lists;
}

GArray *family_list_prefixes(void) {
    return built_in()->prefixes;
}

/* With a dot, it is a part that the compiler has split off. fnmatch is too slow to try on every symbol. */
const struct family_row *family_list_find(enum family family, const char *name) {
    ARRAY_EACH (const struct family_row, built_in()->rows[family], row)
        if ((*row->pattern == *name || *row->pattern == '[') && fnmatch(row->pattern, name, 0) == 0)
            return strchr(name, '.') ? NULL : row;
    return NULL;
}

const GPtrArray *family_list_patterns(enum family_list list) {
    return built_in()->patterns[list];
}

bool family_list_has(enum family_list list, const char *name) {
    const struct lists *lists = built_in();
    for (unsigned i = 0; i < lists->patterns[list]->len; i++)
        if (strstr(name, lists->needles[list]->pdata[i]) && fnmatch(lists->patterns[list]->pdata[i], name, 0) == 0)
            return true;
    return false;
}
