#include "analyzer/base/error.h"
#include "analyzer/base/memory.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/report.h"
#include "analyzer/input/siblings.h"
#include "analyzer/launch/child.h"
#include "analyzer/launch/launch.h"

enum { SUMMARY_ROWS = 3, ITEMS_SHOWN = 3 };

static bool parse(struct options *options, struct launch_settings *settings, int argc, char **argv, GError **error) {
    const struct usage usage = {
        .synopsis = "run [OPTIONS] -- COMMAND [ARGUMENT...]",
        .summary = "Runs a command under libprof.so, names the frames in its profiles and prints a summary on\n"
                   "stderr. It ends as the command did; or with 125 for a failure of its own, 126 if the command\n"
                   "cannot be run and 127 if it is not found.",
        .examples = "Examples:\n"
                    "  analyzer run -- ./server --port 8080\n"
                    "  analyzer run -o profiles/ -- make -j8\n"
                    "  analyzer run --for memory -- ./tests\n"
                    "  analyzer run --sample-bytes 512KiB --delay 10s --duration 1min -- ./server",
        .groups = OPTIONS_VIEW | OPTIONS_INPUT,
        .unlisted = "pid alone sysroot reverse lines",
        .entries = launch_settings_entries(settings, 0),
        .takes_command = true,
    };
    /* With no options, no "--" is needed to tell whose they are. */
    bool bare = argc > 1 && argv[1][0] != '-';
    if (!options_parse(options, &usage, bare ? 1 : argc, argv, error) || !launch_settings_settle(settings, error))
        return false;
    if (bare)
        options->command = g_strdupv(argv + 1);
    if (options->arguments[0])
        return error_set(error, "put -- between the options and the command, '%s'", options->arguments[0]);
    if (options->input.pid)
        return error_set(error, "run starts a command; read a running process with analyzer --pid");
    return (options->command && options->command[0]) ||
           error_set(error, "run needs a command: analyzer run -- ./program");
}

/* What to type to read them. Their folder may hold other runs too, so it stands only for many. */
static char *describe_profiles(char **paths, const char *output) {
    unsigned count = g_strv_length(paths);
    g_autoptr(GPtrArray) siblings = output ? siblings_find(output) : NULL;
    g_autofree char *first_folder = g_path_get_dirname(paths[0]);
    g_autofree char *last_folder = g_path_get_dirname(paths[count - 1]);
    GString *line = g_string_new(NULL);
    if (count > 1 && siblings && siblings->len + 1 == count) {
        words_append_quoted(line, output);
    } else if (count > ITEMS_SHOWN && g_str_equal(first_folder, last_folder)) {
        words_append_quoted(line, first_folder);
    } else {
        for (unsigned i = 0; i < MIN(count, ITEMS_SHOWN); i++)
            words_append_quoted(line, paths[i]);
        g_string_append(line, count > ITEMS_SHOWN ? " ..." : "");
    }
    return g_string_free(line, FALSE);
}

static bool summarise(struct options *options, char **paths, const char *inputs, GError **error) {
    options->view.top = options->view.top ?: SUMMARY_ROWS;
    g_autoptr(Profile) profile = NULL;
    g_autoptr(View) view = options_open_view(options, (const char *const *)paths, &profile, error);
    if (!view)
        return false;
    view->options.inputs = words_intern(inputs);
    progress_stop();
    fputc('\n', stderr);
    return report_render(view, &formats[0], stderr, error);
}

static void mention_running(const GArray *running) {
    g_autoptr(GPtrArray) pids = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < running->len; i++)
        g_ptr_array_add(pids, g_strdup_printf("%d", g_array_index(running, int, i)));
    g_autofree char *list = words_list(pids, ITEMS_SHOWN);
    error_print("still running, and so not in the summary: pid %s; try analyzer --pid %s", list,
                (char *)pids->pdata[0]);
}

/* The command has run, so nothing here changes the exit status, but for a lack of memory. */
static void report(struct options *options, const struct launch *launch, const struct launch_settings *settings) {
    unsigned count = g_strv_length(launch->profiles);
    if (count) {
        g_autoptr(GError) error = NULL;
        if (!report_save_each((const char *const *)launch->profiles, &options->input.names, &error))
            error_print("the frames were not named: %s", error->message);
        g_clear_error(&error);
        g_autofree char *inputs = describe_profiles(launch->profiles, launch_settings_get(settings, SETTING_OUTPUT));
        if (!summarise(options, launch->profiles, inputs, &error))
            error_print("no summary: %s", error->message);
        error_print("wrote %u profile%s; for more, run: analyzer %s", count, words_plural(count), inputs);
    } else if (!launch->obstacle && !launch->running->len &&
               g_strcmp0(launch_settings_get(settings, SETTING_OUTPUT), "/dev/null") != 0) {
        error_print("warning: %s left no profile; it may have ended before libprof.so was loaded, or removed it",
                    options->command[0]);
    }
    if (launch->running->len)
        mention_running(launch->running);
}

int command_run(int argc, char **argv, GError **error) {
    g_auto(Options) options = {0};
    g_auto(LaunchSettings) settings = {0};
    g_auto(Launch) launch = {0};
    memory_set_status(LAUNCH_FAILED);
    if (!parse(&options, &settings, argc, argv, error))
        return LAUNCH_FAILED;
    launch.symbols.debug_dirs = (const char *const *)options.input.names.debug_dirs;
    if (!launch_run(&launch, &settings, options.command, error))
        return launch.failure;
    report(&options, &launch, &settings);
    return child_end_alike(launch.wait_status);
}
