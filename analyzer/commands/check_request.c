#include "analyzer/commands/check_request.h"

#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/check/programs.h"
#include "analyzer/check/user_file.h"
#include "analyzer/commands/format_flags.h"

#include <errno.h>
#include <unistd.h>

static const char synopsis[] = "check [LIMITS] [FORMAT] [OPTIONS] PROFILE...\n"
                               "       analyzer check [LIMITS] [FORMAT] [OPTIONS] -- COMMAND [ARGUMENT...]\n"
                               "       analyzer check --save-baseline FILE [OPTIONS] PROFILE... | -- COMMAND";

static const char summary[] =
    "Judges a run against fixed limits or a baseline, and names the functions behind a failure.\n"
    "The exit status is 0 if every limit is kept, 1 if one is broken, and 2 if it cannot judge.";

static const char examples[] = "Examples:\n"
                               "  analyzer check --max peak-bytes=64MiB --max leak-bytes=0 -- ./tests\n"
                               "  analyzer check --save-baseline memory.json --runs 5 -- ./tests\n"
                               "  analyzer check --baseline memory.json --tolerance alloc-count=10% -- ./tests\n"
                               "  analyzer check --save-baseline memory.json --test %c -- ./tests parser\n"
                               "  analyzer check --budget budget.json --junit -o memory.xml profiles/";

static void add_entries(GArray *all, const GOptionEntry *entries) {
    for (; entries->long_name; entries++)
        g_array_append_vals(all, entries, 1);
}

static bool parse_options(struct check_request *request, char ***maxima, char ***tolerances, int argc, char **argv,
                          GError **error) {
    const GOptionEntry own[] = {
        {"max", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, maxima, "A limit on any metric", "METRIC=VALUE"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->budgets,
         "Limits from JSON, on functions, threads and processes too", "FILE"},
        {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &request->baseline, "Compare with a baseline or a saved profile",
         "FILE"},
        {"tolerance", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, tolerances, "Growth to allow: a percentage (5%) or a size",
         "[METRIC=]VALUE"},
        {"save-baseline", 0, 0, G_OPTION_ARG_FILENAME, &request->save_baseline,
         "Write a baseline; of several runs it keeps the range", "FILE"},
        {"runs", 0, 0, G_OPTION_ARG_INT, &request->runs, "Run COMMAND N times for --save-baseline", "N"},
        {"test", 0, 0, G_OPTION_ARG_FILENAME, &request->test, "Use this test's own part of the baseline; %c is COMMAND",
         "NAME"},
        {"by-command", 0, 0, G_OPTION_ARG_NONE, &request->by_command,
         "Keep a baseline's processes apart by their arguments too", NULL},
        {"allow-partial", 0, 0, G_OPTION_ARG_NONE, &request->partial,
         "Judge a run that failed, or was recorded in part", NULL},
        {"keep", 0, 0, G_OPTION_ARG_FILENAME, &request->settings.values[SETTING_OUTPUT],
         "Keep COMMAND's profiles in this folder", "DIR"},
        {0},
    };
    struct format_flags flags = {0};
    for (const struct check_format *format = check_formats; format->name; format++)
        format_flags_add(&flags, format->name, format->help);
    g_autoptr(GArray) entries = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));
    add_entries(entries, own);
    add_entries(entries, flags.entries);
    add_entries(entries, launch_settings_entries(&request->settings, 1U << SETTING_OUTPUT));
    const struct usage usage = {.synopsis = synopsis,
                                .summary = summary,
                                .examples = examples,
                                .groups = OPTIONS_OUTPUT | OPTIONS_VIEW | OPTIONS_INPUT,
                                .unlisted = "for metric reverse lines idle not-idle no-idle per-thread",
                                .entries = &g_array_index(entries, GOptionEntry, 0),
                                .takes_command = true};
    int chosen =
        options_parse(&request->options, &usage, argc, argv, error) && launch_settings_settle(&request->settings, error)
            ? format_flags_chosen(&flags, error)
            : -1;
    request->format = &check_formats[MAX(chosen, 0)];
    return chosen >= 0;
}

static bool check_limits(const struct check_request *request, bool has_tolerance, GError **error) {
    bool judges = request->limits->len || request->budgets || request->baseline;
    if (request->options.view.metric)
        return error_set(error, "check takes no --metric; write --max %s=VALUE", request->options.view.metric->name);
    if (request->save_baseline && (judges || request->options.output || request->format != check_formats))
        return error_set(error, "--save-baseline judges nothing; give limits, a format and -o in another command");
    if (!request->save_baseline && !judges)
        return error_set(error, "check needs a limit: --max, --budget or --baseline; or --save-baseline");
    if ((request->test || request->by_command) && !request->baseline && !request->save_baseline)
        return error_set(error, "--%s needs --baseline or --save-baseline", request->test ? "test" : "by-command");
    return !has_tolerance || request->baseline || error_set(error, "--tolerance needs --baseline");
}

static bool check_source(const struct check_request *request, GError **error) {
    const struct options *options = &request->options;
    bool has_profile = options->arguments[0] || options->input.pid;
    if (options->command ? !options->command[0] : !has_profile)
        return error_set(error, "check needs a profile, or -- and a command");
    if (options->command && has_profile)
        return error_set(error, "check takes profiles or a command, not both");
    if (request->runs < 1)
        return error_set(error, "--runs needs a whole number above zero");
    if (request->runs > 1 && !(options->command && request->save_baseline))
        return error_set(error, "--runs needs --save-baseline and -- COMMAND");
    for (int i = 0; i < SETTINGS && !options->command; i++)
        if (request->settings.values[i])
            return error_set(error, "options for recording, such as --events and --keep, need -- COMMAND");
    return true;
}

static struct test_name name_after(const struct check_request *request, const char *program) {
    char **command = request->options.command;
    g_autoptr(GString) line = g_string_new(NULL);
    for (char **word = command; word && *word; word++)
        words_append_quoted(line, word == command ? program : *word);
    struct test_name name = {.command = words_intern(line->str)};
    g_autoptr(GString) test = g_string_new(words_intern(request->test ?: ""));
    g_string_replace(test, "%c", name.command, 0);
    name.test = request->test ? words_intern_exact(test->str) : NULL;
    return name;
}

/* Without the program's folder, which differs between builds. */
static bool name_test(struct check_request *request, GError **error) {
    const char *path = request->options.command ? request->options.command[0] : "";
    g_autofree char *lasting = programs_name_of_file(path);
    request->name = name_after(request, lasting);
    request->exact_name = name_after(request, words_base_name(path));
    if (request->test && strstr(request->test, "%c") && !request->options.command)
        return error_set(error, "%%c in --test needs -- COMMAND");
    return !request->test || *request->test || error_set(error, "--test needs a name");
}

/* Tested first, so that a long run is not lost at its end. */
static bool check_output(const struct check_request *request, GError **error) {
    const struct options *options = &request->options;
    const char *path = request->save_baseline ?: options->output;
    if (!path)
        return true;
    char *const baselines[] = {request->baseline, NULL};
    char *const *inputs[] = {options->arguments, options->suppressions, request->budgets, baselines};
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++)
        if (!destination_spares(path, inputs[i], error))
            return false;
    /* As in `--save-baseline prof.*.json`, with the baseline's own name forgotten. */
    if (user_file_is_profile(path))
        return error_set(error, "%s is a profile or a folder; name another file to write", path);
    g_autofree char *folder = g_path_get_dirname(path);
    return access(folder, F_OK) == 0 || error_set(error, "cannot write %s: %s", path, g_strerror(errno));
}

bool check_request_parse(struct check_request *request, int argc, char **argv, GError **error) {
    g_auto(GStrv) maxima = NULL;
    g_auto(GStrv) tolerances = NULL;
    request->limits = g_array_new(FALSE, FALSE, sizeof(struct limit));
    request->runs = 1;
    if (!parse_options(request, &maxima, &tolerances, argc, argv, error))
        return false;
    for (char **text = maxima; text && *text; text++)
        if (!limits_add_option(request->limits, *text, error))
            return false;
    for (char **text = tolerances; text && *text; text++)
        if (!tolerances_add(&request->tolerances, *text, error))
            return false;
    char **keep = &request->settings.values[SETTING_OUTPUT];
    if (*keep && **keep) {
        g_autofree char *folder = *keep;
        *keep = g_build_filename(folder, "/", NULL);
    }
    return check_limits(request, tolerances != NULL, error) && check_source(request, error) &&
           name_test(request, error) && check_output(request, error);
}

void check_request_deinit(struct check_request *request) {
    options_deinit(&request->options);
    launch_settings_deinit(&request->settings);
    g_clear_pointer(&request->limits, g_array_unref);
    g_strfreev(request->budgets);
    g_free(request->test);
    g_free(request->baseline);
    g_free(request->save_baseline);
}
