#include "analyzer/diff/changes.h"

#include "analyzer/base/words.h"

#include <math.h>
#include <string.h>

struct quantity change_text(enum unit unit, int64_t difference) {
    struct quantity text = {"+"};
    g_strlcpy(text.text + (difference > 0), quantity_format(unit, difference).text, sizeof(text.text) - 1);
    return text;
}

struct quantity change_share(int64_t old_value, int64_t new_value) {
    if (old_value == new_value)
        return (struct quantity){""};
    if (!old_value || !new_value)
        return old_value ? (struct quantity){"gone"} : (struct quantity){"new"};
    struct quantity text;
    double percent = 100 * (double)(new_value - old_value) / (double)old_value;
    if (percent >= 1000)
        g_snprintf(text.text, sizeof(text.text), "%.0fx", (double)new_value / (double)old_value);
    else if (fabs(percent) < 0.1)
        g_snprintf(text.text, sizeof(text.text), "%c<0.1%%", percent > 0 ? '+' : '-');
    else
        g_snprintf(text.text, sizeof(text.text), "%+.1f%%", percent);
    return text;
}

const char *change_place(const struct change *change) {
    const struct location *location = change->location;
    /* Under --lines the name has the line already. */
    if (!location || !location->file || strstr(change->name, words_base_name(location->file)))
        return change->name;
    g_autofree char *place =
        g_strdup_printf("%s (%s:%d)", change->name, words_base_name(location->file), location->line);
    return words_intern_exact(place);
}

json_t *change_to_json(const struct change *change) {
    const struct location *location = change->location;
    return json_pack("{ss ss? so sI sI sI}", "function", change->name, "file", location ? location->file : NULL, "line",
                     location && location->line ? json_integer(location->line) : json_null(), "old",
                     (json_int_t)change->values[OLD], "new", (json_int_t)change->values[NEW], "difference",
                     (json_int_t)change_difference(change));
}

const char *change_lasting_name(const struct location *location) {
    if (location->function->kind != FUNCTION_UNNAMED)
        return location->function->name;
    const char *module = location->module ? location->module->name : "jit";
    const char *version = strstr(module, ".so.");
    int length = (int)(version ? (size_t)(version - module) + strlen(".so") : strlen(module));
    g_autofree char *name = g_strdup_printf("[%.*s]", length, module);
    return words_intern_exact(name);
}

GHashTable *changes_create(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct change *changes_entry(GHashTable *changes, const char *name) {
    struct change *change = g_hash_table_lookup(changes, name);
    if (!change) {
        change = g_memdup2(&(struct change){.name = name}, sizeof(*change));
        g_hash_table_insert(changes, (void *)name, change);
    }
    return change;
}

void changes_add(GHashTable *changes, enum side side, struct view *view, const GArray *samples, changes_namer *namer,
                 const void *data) {
    g_autoptr(GHashTable) by_line = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    SAMPLES_EACH (samples, sample) {
        const struct location *site = view_site(view, sample->thread->process, sample->stack);
        int64_t *line_value = g_hash_table_lookup(by_line, site);
        if (!line_value)
            g_hash_table_insert(by_line, (void *)site, line_value = g_new0(int64_t, 1));
        *line_value += sample->value;
        struct change *change = changes_entry(changes, namer ? namer(data, view, site) : change_lasting_name(site));
        if (!change->values[side] || *line_value > change->location_value) {
            change->location = site;
            change->location_value = *line_value;
        }
        change->values[side] += sample->value;
    }
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
    return quantity_descending(change_difference(a), change_difference(b)) ?: strcmp(a->name, b->name);
}

GPtrArray *changes_rank(GHashTable *changes) {
    GPtrArray *ranked = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter at;
    g_hash_table_iter_init(&at, changes);
    for (void *change; g_hash_table_iter_next(&at, NULL, &change);) {
        if (!change_difference(change))
            continue;
        g_ptr_array_add(ranked, change);
        g_hash_table_iter_steal(&at);
    }
    g_hash_table_remove_all(changes);
    g_ptr_array_sort(ranked, compare_changes);
    return ranked;
}
