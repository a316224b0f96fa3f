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

void changes_deinit(struct changes *changes) {
    MAP_DESTROY(changes->by_name, g_free);
}

struct change *changes_entry(struct changes *changes, const char *name) {
    struct change *change;
    HASH_FIND_PTR(changes->by_name, &name, change);
    if (!change) {
        change = g_memdup2(&(struct change){.name = name}, sizeof(*change));
        HASH_ADD_PTR(changes->by_name, name, change);
    }
    return change;
}

struct line {
    const struct location *site; /* the key */
    struct change *change;
    int64_t value;
    UT_hash_handle hh;
};

void changes_add(struct changes *changes, enum side side, struct view *view, const GArray *samples,
                 changes_namer *namer, const void *data) {
    struct line *lines = NULL;
    SAMPLES_EACH (samples, sample) {
        const struct location *site = view_site(view, sample->thread->process, sample->stack);
        struct line *line;
        HASH_FIND_PTR(lines, &site, line);
        if (!line) {
            line = g_new0(struct line, 1);
            line->site = site;
            line->change = changes_entry(changes, namer ? namer(data, view, site) : names_lasting(site));
            HASH_ADD_PTR(lines, site, line);
        }
        line->value += sample->value;
        struct change *change = line->change;
        if (!change->values[side] || line->value > change->location_value) {
            change->location = site;
            change->location_value = line->value;
        }
        change->values[side] += sample->value;
    }
    MAP_DESTROY(lines, g_free);
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
    return quantity_descending(change_difference(a), change_difference(b)) ?: strcmp(a->name, b->name);
}

GPtrArray *changes_rank(struct changes *changes) {
    GPtrArray *ranked = g_ptr_array_new_with_free_func(g_free);
    for (struct change *change = changes->by_name; change; change = change->hh.next)
        if (change_difference(change))
            g_ptr_array_add(ranked, g_memdup2(change, sizeof(*change)));
    changes_deinit(changes);
    g_ptr_array_sort(ranked, compare_changes);
    return ranked;
}
