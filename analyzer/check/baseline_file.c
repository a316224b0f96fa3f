/* A baseline as JSON. It holds no path, line, address or time, so an unchanged program gives the same bytes. */
#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/check/baseline.h"
#include "analyzer/check/user_file.h"
#include "analyzer/render/json/parts.h"

#include <string.h>

enum { KEPT_FUNCTIONS = 20 };

static const struct user_format baseline_format = {"baseline", "libprof-baseline", 1,
                                                   (const char *[]){"format", "version", "runs", "programs", NULL}};

static int compare_functions(const void *left, const void *right, void *functions) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return quantity_descending(*(int64_t *)g_hash_table_lookup(functions, a),
                               *(int64_t *)g_hash_table_lookup(functions, b))
               ?: strcmp(a, b);
}

static json_t *describe_figure(const struct baseline_figure *figure, enum compared index) {
    unsigned count;
    g_autofree void **names = g_hash_table_get_keys_as_array(figure->functions, &count);
    qsort_r(names, count, sizeof(*names), compare_functions, figure->functions);
    json_t *functions = json_object();
    int64_t others = figure->others;
    for (unsigned i = 0; i < count; i++) {
        int64_t amount = *(int64_t *)g_hash_table_lookup(figure->functions, names[i]);
        /* Every function that leaks must be known, to tell a new one. */
        if (i < KEPT_FUNCTIONS || index == COMPARED_LEAK_BYTES)
            json_part_set_integer(functions, names[i], amount);
        else
            others = MAX(others, amount);
    }
    json_t *object = json_pack("{sI sI so}", "low", (json_int_t)figure->low, "high", (json_int_t)figure->high,
                               "functions", functions);
    if (figure->error)
        json_part_set_integer(object, "error", figure->error);
    if (others)
        json_part_set_integer(object, "others", others);
    return object;
}

static void describe_site(void *name, void *value, void *sites) {
    const struct baseline_site *site = value;
    json_object_set_new(sites, name,
                        json_pack("{sI sI}", "bytes", (json_int_t)site->bytes, "lines", (json_int_t)site->lines));
}

static json_t *describe_program(const struct baseline_program *program) {
    json_t *object = json_pack("{sI}", "runs", (json_int_t)program->runs);
    for (enum compared index = 0; index < COMPARED; index++)
        if (program->figures[index].known)
            json_object_set_new(object, baseline_metric(index)->name, describe_figure(&program->figures[index], index));
    if (program->figures[COMPARED_LEAK_BYTES].known) {
        json_object_set_new(object, "leak-sites", json_object());
        g_hash_table_foreach(program->leak_sites, describe_site, json_object_get(object, "leak-sites"));
    }
    return object;
}

void baseline_write(const struct baseline *baseline, FILE *out) {
    json_t *programs = json_object();
    for (const struct baseline_program *program = baseline->programs; program; program = program->hh.next)
        json_object_set_new(programs, program->name, describe_program(program));
    g_autoptr(json_t) root =
        json_pack("{ss si sI so}", "format", baseline_format.format, "version", baseline_format.version, "runs",
                  (json_int_t)baseline->runs, "programs", programs);
    json_dumpf(root, out, JSON_INDENT(2) | JSON_SORT_KEYS);
    fputc('\n', out);
}

/* Leaves the amount alone when the key is absent. */
static bool read_amount(const json_t *object, const char *key, int64_t *amount, GError **error) {
    const json_t *value = json_object_get(object, key);
    if (value && (!json_is_integer(value) || json_integer_value(value) < 0))
        return error_set(error, "\"%s\" must be a whole number, zero or more", key);
    *amount = value ? json_integer_value(value) : *amount;
    return true;
}

/* Reads one member of an object. */
typedef bool member_reader(void *target, json_t *object, const char *key, GError **error);

static bool read_members(void *target, const json_t *owner, const char *key, member_reader *reader, GError **error) {
    json_t *object = json_object_get(owner, key);
    bool read = !object || user_file_check_object(object, NULL, error);
    for (void *at = json_object_iter(object); at && read; at = json_object_iter_next(object, at))
        read = reader(target, object, json_object_iter_key(at), error);
    if (!read)
        g_prefix_error(error, "%s: ", key);
    return read;
}

static bool read_function(void *figure, json_t *functions, const char *name, GError **error) {
    return read_amount(functions, name, baseline_function(figure, words_intern(name)), error);
}

static bool read_site(void *sites, json_t *owner, const char *name, GError **error) {
    json_t *object = json_object_get(owner, name);
    struct baseline_site *site = baseline_site(sites, words_intern(name));
    site->lines = 1;
    if (user_file_check_object(object, (const char *[]){"bytes", "lines", NULL}, error) &&
        read_amount(object, "bytes", &site->bytes, error) && read_amount(object, "lines", &site->lines, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

static bool read_figure(struct baseline_figure *figure, json_t *object, GError **error) {
    static const char *const keys[] = {"low", "high", "error", "others", "functions", NULL};
    if (!user_file_check_object(object, keys, error) || !read_amount(object, "high", &figure->high, error))
        return false;
    if (!json_object_get(object, "high"))
        return error_set(error, "\"high\" is missing");
    figure->known = true;
    figure->low = figure->high;
    return read_amount(object, "low", &figure->low, error) && read_amount(object, "error", &figure->error, error) &&
           read_amount(object, "others", &figure->others, error) &&
           read_members(figure, object, "functions", read_function, error) &&
           (figure->low <= figure->high || error_set(error, "\"low\" is above \"high\""));
}

static bool read_figures(struct baseline_program *program, json_t *object, GError **error) {
    const char *keys[COMPARED + 3] = {[COMPARED] = "leak-sites", "runs"};
    for (enum compared index = 0; index < COMPARED; index++)
        keys[index] = baseline_metric(index)->name;
    if (!user_file_check_object(object, keys, error))
        return false;
    for (enum compared index = 0; index < COMPARED; index++) {
        json_t *figure = json_object_get(object, keys[index]);
        if ((figure || index != COMPARED_LEAK_BYTES) && !read_figure(&program->figures[index], figure, error)) {
            g_prefix_error(error, "%s: ", keys[index]);
            return false;
        }
    }
    return read_amount(object, "runs", &program->runs, error) &&
           read_members(program->leak_sites, object, "leak-sites", read_site, error);
}

static bool read_program(void *data, json_t *programs, const char *name, GError **error) {
    struct baseline *baseline = data;
    struct baseline_program *program = baseline_program(baseline, words_intern(name));
    program->runs = baseline->runs;
    if (read_figures(program, json_object_get(programs, name), error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

struct baseline *baseline_read(const char *path, GError **error) {
    g_autoptr(json_t) root = user_file_load(path, &baseline_format, error);
    if (!root)
        return NULL;
    g_autoptr(Baseline) baseline = baseline_create();
    baseline->runs = 1;
    if (read_amount(root, "runs", &baseline->runs, error) &&
        read_members(baseline, root, "programs", read_program, error) &&
        (baseline->programs || error_set(error, "the baseline has no programs")))
        return g_steal_pointer(&baseline);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}
