/* A baseline as JSON. It holds no path, line, address or time, so that it changes only with the program. */
#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/check/baseline.h"
#include "analyzer/check/user_file.h"
#include "analyzer/render/json/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { KEPT_FUNCTIONS = 20, NAMES_SHOWN = 5 };

static const struct user_format baseline_format = {
    "baseline", "libprof-baseline", 3, 64 << 20,
    (const char *[]){"format", "version", "runs", "by", "python", "programs", "tests", NULL}};
static const char *const section_keys[] = {"runs", "by", "python", "programs", NULL};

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
    if (figure->bound)
        json_part_set_integer(object, "bound", figure->bound);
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

static void describe_baseline(const struct baseline *baseline, json_t *section) {
    json_t *programs = json_object();
    for (const struct baseline_program *program = baseline->programs; program; program = program->hh.next)
        json_object_set_new(programs, program->name, describe_program(program));
    json_part_set_integer(section, "runs", baseline->runs);
    json_object_set_new(section, "programs", programs);
    if (baseline->by_command)
        json_object_set_new(section, "by", json_string("command"));
    if (baseline->has_python)
        json_object_set_new(section, "python", json_true());
}

static bool write_root(void *root, FILE *out, GError **error G_GNUC_UNUSED) {
    json_dumpf(root, out, JSON_INDENT(2) | JSON_SORT_KEYS);
    fputc('\n', out);
    return true;
}

/* A file that cannot be read is replaced only by a baseline for no test, since a test's stands for a part of it. */
static bool merge_into(const struct baseline *baseline, const char *path, const char *test, GError **error) {
    bool has_old = g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_autoptr(json_t) old = has_old ? user_file_load(path, &baseline_format, test ? error : NULL) : NULL;
    if (test && has_old && !old)
        return false;
    g_autoptr(json_t) root = test && old ? json_incref(old) : json_object();
    json_t *tests = json_object_get(old, "tests");
    if (json_is_object(tests))
        json_object_set(root, "tests", tests);
    else if (test)
        json_object_set_new(root, "tests", tests = json_object());
    json_t *section = test ? json_object() : root;
    if (test)
        json_object_set_new(tests, test, section);
    describe_baseline(baseline, section);
    json_object_update_new(root,
                           json_pack("{ss si}", "format", baseline_format.format, "version", baseline_format.version));
    return destination_write(path, false, write_root, root, error);
}

/* The file itself is replaced, so the lock is on its folder. */
bool baseline_save(const struct baseline *baseline, const char *path, const char *test, GError **error) {
    g_autofree char *target = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(target ?: path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_locked = fd >= 0 && flock(fd, LOCK_EX) == 0;
    bool saved =
        (is_locked || !test || error_set(error, "cannot lock the folder of %s: %s", path, g_strerror(errno))) &&
        merge_into(baseline, path, test, error);
    if (fd >= 0)
        close(fd);
    return saved;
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
    static const char *const keys[] = {"low", "high", "error", "bound", "others", "functions", NULL};
    if (!user_file_check_object(object, keys, error) || !read_amount(object, "high", &figure->high, error))
        return false;
    if (!json_object_get(object, "high"))
        return error_set(error, "\"high\" is missing");
    figure->known = true;
    figure->low = figure->high;
    return read_amount(object, "low", &figure->low, error) && read_amount(object, "error", &figure->error, error) &&
           read_amount(object, "bound", &figure->bound, error) &&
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
        if ((figure || (index != COMPARED_LEAK_BYTES && index < COMPARED_PEAK_TOTAL_BYTES)) &&
            !read_figure(&program->figures[index], figure, error)) {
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

static bool read_section(struct baseline *baseline, const json_t *section, GError **error) {
    const json_t *by = json_object_get(section, "by");
    baseline->runs = 1;
    baseline->by_command = by != NULL;
    baseline->has_python = json_is_true(json_object_get(section, "python"));
    if (by && g_strcmp0(json_string_value(by), "command") != 0)
        return error_set(error, "\"by\" must be \"command\", or absent");
    return read_amount(section, "runs", &baseline->runs, error) &&
           read_members(baseline, section, "programs", read_program, error) &&
           (baseline->programs || error_set(error, "the baseline has no programs"));
}

static bool read_test(struct baseline *baseline, json_t *tests, const char *test, GError **error) {
    json_t *section = json_object_get(tests, test);
    if (section && user_file_check_object(section, section_keys, error) && read_section(baseline, section, error))
        return true;
    if (section) {
        g_prefix_error(error, "tests: %s: ", test);
        return false;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(tests); at; at = json_object_iter_next(tests, at))
        g_ptr_array_add(names, (void *)words_intern(json_object_iter_key(at)));
    g_autofree char *list = words_list(names, NAMES_SHOWN);
    return error_set(error, "it has no test '%s'%s%s; choose one with --test, or save this one with it", test,
                     names->len ? ", only " : "", list);
}

struct baseline *baseline_read(const char *path, const char *test, const char *likely_test, GError **error) {
    g_autoptr(json_t) root = user_file_load(path, &baseline_format, error);
    if (!root)
        return NULL;
    json_t *tests = json_object_get(root, "tests");
    if (!test && tests && (json_object_get(tests, likely_test) || !json_object_get(root, "programs")))
        test = likely_test;
    g_autoptr(Baseline) baseline = baseline_create();
    if (test ? read_test(baseline, tests, test, error) : read_section(baseline, root, error))
        return g_steal_pointer(&baseline);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}
