#include "analyzer/commands/options.h"

#include "analyzer/attach/attach.h"
#include "analyzer/base/error.h"
#include "analyzer/base/memory.h"
#include "analyzer/base/words.h"
#include "analyzer/view/suppressions.h"
#include "common/units.h"

#include <string.h>

/* Options as they were typed, before they are checked. */
enum { PROCESS, IGNORE_PROCESS, FOCUS, IGNORE, WRAPPER, NOT_WRAPPER, IDLE, NOT_IDLE, PATTERNS };

struct typed {
    struct options *options;
    char **patterns[PATTERNS];
    char *metric, *top, *pid, *from, *to, *duration;
    char **unlisted;
    GPtrArray *names; /* of every option, with its dashes */
};

#define TEXT(name, target, argument, help)                                                                             \
    { name, 0, 0, G_OPTION_ARG_FILENAME, target, help, argument }
#define TEXTS(name, target, argument, help)                                                                            \
    { name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, target, help, argument }
#define FLAG(name, target, help)                                                                                       \
    { name, 0, 0, G_OPTION_ARG_NONE, target, help, NULL }

static void add_entries(GOptionGroup *group, struct typed *typed, const GOptionEntry *entries) {
    for (; entries->long_name; entries++) {
        GOptionEntry one[2] = {*entries};
        if (g_strv_contains((const char *const *)typed->unlisted, entries->long_name))
            one->flags |= G_OPTION_FLAG_HIDDEN;
        else
            g_ptr_array_add(typed->names, g_strconcat("--", entries->long_name, NULL));
        g_option_group_add_entries(group, one);
    }
}

static void add_input_entries(GOptionGroup *group, struct typed *typed) {
    struct names_options *names = &typed->options->input.names;
    const GOptionEntry entries[] = {
        TEXT("pid", &typed->pid, "PID", "Read a running process"),
        TEXTS("process", &typed->patterns[PROCESS], "REGEX", "Keep the processes whose name or command matches"),
        TEXTS("ignore-process", &typed->patterns[IGNORE_PROCESS], "REGEX", "Drop them"),
        FLAG("alone", &typed->options->input.alone, "Read out.json without its run's out.PID.json"),
        TEXT("sysroot", &names->sysroot, "DIR", "Look for the profiled binaries under DIR"),
        TEXTS("debug-dir", &names->debug_dirs, "DIR", "Look for debug files in DIR too"),
        {0},
    };
    add_entries(group, typed, entries);
}

static void add_view_entries(GOptionGroup *group, struct typed *typed) {
    struct view_options *view = &typed->options->view;
    const GOptionEntry entries[] = {
        TEXT("metric", &typed->metric, "METRIC", "What to measure"),
        TEXTS("thread", &view->threads, "NAME|TID", "Keep this thread"),
        TEXTS("focus", &typed->patterns[FOCUS], "REGEX", "Keep the stacks with a function that matches"),
        TEXTS("ignore", &typed->patterns[IGNORE], "REGEX", "Drop them"),
        TEXTS("wrapper", &typed->patterns[WRAPPER], "REGEX", "Charge a function's cost to its caller"),
        TEXTS("not-wrapper", &typed->patterns[NOT_WRAPPER], "REGEX", "Let a function that matches be a site"),
        TEXTS("names", &typed->options->name_files, "FILE", "Add to the list of wrappers and lock functions"),
        TEXTS("idle", &typed->patterns[IDLE], "REGEX", "Rank waits under a function that matches as idle"),
        TEXTS("not-idle", &typed->patterns[NOT_IDLE], "REGEX", "Rank them as stalls"),
        FLAG("no-idle", &view->no_idle, "Rank waits by time alone"),
        FLAG("per-thread", &view->per_thread, "Keep threads with one name apart"),
        FLAG("lines", &view->lines, "Keep the lines of a function apart"),
        FLAG("full-names", &view->full_names, "Show parameters and compiler suffixes"),
        FLAG("native", &view->native, "Show the interpreter's frames in place of Python's"),
        FLAG("reverse", &view->reverse, "Put the innermost frame first"),
        TEXT("top", &typed->top, "N", "Rows in each list"),
        TEXTS("suppressions", &typed->options->suppressions, "FILE",
              "LeakSanitizer's or ThreadSanitizer's suppressions"),
        {0},
    };
    add_entries(group, typed, entries);
}

static bool choose_histogram(struct view_options *view, const char *name, GError **error) {
    const char *names[DISTRIBUTIONS + 1] = {0};
    for (view->histogram = 0; view->histogram < DISTRIBUTIONS; view->histogram++) {
        names[view->histogram] = distributions[view->histogram].name;
        if (strcmp(name, names[view->histogram]) == 0)
            return true;
    }
    return error_set_unknown(error, "histogram", name, names);
}

static gboolean choose_format(const char *option, const char *value, void *data, GError **error) {
    struct options *options = ((struct typed *)data)->options;
    const struct format *format = formats;
    while (strcmp(format->name, option + strlen("--")) != 0)
        format++;
    if (options->format && options->format != format)
        return error_set(error, "--%s and --%s are both formats; choose one", options->format->name, format->name);
    options->format = format;
    return !format->argument || choose_histogram(&options->view, value, error);
}

static void add_format_entries(GOptionGroup *group, struct typed *typed) {
    for (const struct format *format = formats; format->name; format++) {
        int flags = format->argument ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG;
        const GOptionEntry entries[] = {
            {format->name, 0, flags, G_OPTION_ARG_CALLBACK, choose_format, format->help, format->argument}, {0}};
        add_entries(group, typed, entries);
    }
    add_entries(group, typed,
                (const GOptionEntry[]){FLAG("source", &typed->options->view.source,
                                            "With --html, put in the source lines around the top sites"),
                                       {0}});
}

static GOptionContext *create_context(const struct usage *usage, struct typed *typed) {
    const GOptionEntry output[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed->options->output, "Write to FILE", "FILE"}, {0}};
    const GOptionEntry stretch[] = {
        TEXT("from", &typed->from, "TIME", "Leave out what came before this time of the run"),
        TEXT("to", &typed->to, "TIME", "And what came after this one"),
        {0}};
    const GOptionEntry watch[] = {
        TEXT("duration", &typed->duration, "TIME", "With --pid: only what happens from now on, for this long"), {0}};
    const GOptionEntry scan[] = {
        FLAG("scan", &typed->options->scan, "With --pid: find its leaks, and what keeps the rest"), {0}};
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, typed, NULL);
    if (usage->entries)
        add_entries(group, typed, usage->entries);
    if (usage->groups & OPTIONS_FORMATS)
        add_format_entries(group, typed);
    if (usage->groups & OPTIONS_OUTPUT)
        add_entries(group, typed, output);
    if (usage->groups & OPTIONS_VIEW)
        add_view_entries(group, typed);
    if (usage->groups & OPTIONS_INPUT)
        add_input_entries(group, typed);
    if (usage->groups & OPTIONS_STRETCH)
        add_entries(group, typed, stretch);
    if (usage->groups & OPTIONS_WATCH)
        add_entries(group, typed, watch);
    if (usage->groups & OPTIONS_SCAN)
        add_entries(group, typed, scan);
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, FALSE);
    return context;
}

static G_GNUC_NORETURN void show_help(GOptionContext *context, const struct usage *usage) {
    /* GLib's own first lines would put the options before the command's name. */
    g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
    printf("Usage: analyzer %s\n\n%s\n\nOptions:%s\n", usage->synopsis, usage->summary,
           g_strchomp(strstr(help, "\n  -")));
    if (usage->examples)
        printf("\n%s\n", usage->examples);
    exit(EXIT_SUCCESS);
}

static bool compile_patterns(struct typed *typed, GError **error) {
    struct options *options = typed->options;
    const struct {
        const char *name;
        GRegex **regex;
    } targets[PATTERNS] = {
        [PROCESS] = {"process", &options->input.process},
        [IGNORE_PROCESS] = {"ignore-process", &options->input.ignore_process},
        [FOCUS] = {"focus", &options->view.focus},
        [IGNORE] = {"ignore", &options->view.ignore},
        [WRAPPER] = {"wrapper", &options->view.wrapper},
        [NOT_WRAPPER] = {"not-wrapper", &options->view.not_wrapper},
        [IDLE] = {"idle", &options->view.idle},
        [NOT_IDLE] = {"not-idle", &options->view.not_idle},
    };
    for (int i = 0; i < PATTERNS; i++) {
        if (!typed->patterns[i])
            continue;
        g_autofree char *pattern = g_strjoinv("|", typed->patterns[i]);
        *targets[i].regex = g_regex_new(pattern, 0, 0, error);
        if (!*targets[i].regex) {
            g_prefix_error(error, "--%s: ", targets[i].name);
            return false;
        }
    }
    return true;
}

static bool parse_positive(const char *option, const char *text, int *value, GError **error) {
    guint64 number = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &number, NULL))
        return error_set(error, "--%s needs a whole number above zero, not '%s'", option, text);
    *value = (int)number;
    return true;
}

static bool parse_time(const char *option, const char *text, int64_t *value, GError **error) {
    uint64_t time_ns = 0;
    const char *cause = text ? units_parse_time(text, &time_ns) : NULL;
    *value = (int64_t)MIN(time_ns, (uint64_t)PROFILE_MAX_TIME_NS);
    return !cause || error_set(error, "--%s '%s': %s", option, text, cause);
}

static bool check_stretch(const struct typed *typed, GError **error) {
    struct input_options *input = &typed->options->input;
    if (!parse_time("from", typed->from, &input->from_ns, error) ||
        !parse_time("to", typed->to, &input->to_ns, error) ||
        !parse_time("duration", typed->duration, &input->duration_ns, error))
        return false;
    if (typed->to && input->to_ns <= input->from_ns)
        return error_set(error, "--to must be later than %s", typed->from ? "--from" : "0");
    if (typed->duration && (!typed->pid || typed->from || typed->to))
        return error_set(error,
                         "--duration watches a running process, so it goes with --pid and without --from and --to");
    if (typed->options->scan && (!typed->pid || typed->duration))
        return error_set(
            error, "--scan looks at a running process as it is now, so it goes with --pid and without --duration");
    return !typed->duration || input->duration_ns || error_set(error, "--duration must be above zero");
}

static bool check_folder(const char *option, const char *path, GError **error) {
    return !path || g_file_test(path, G_FILE_TEST_IS_DIR) || error_set(error, "--%s: %s is not a folder", option, path);
}

static bool check_typed(struct typed *typed, GError **error) {
    struct options *options = typed->options;
    if (typed->metric) {
        options->view.metric = metric_find(typed->metric, error);
        if (!options->view.metric)
            return false;
    }
    if (options->suppressions) {
        options->view.suppressions = options->leak_rules =
            suppressions_read((const char *const *)options->suppressions, error);
        if (!options->leak_rules)
            return false;
    }
    if (options->name_files) {
        options->view.name_list = name_list_read((const char *const *)options->name_files, error);
        if (!options->view.name_list)
            return false;
    }
    for (char **folder = options->input.names.debug_dirs; folder && *folder; folder++)
        if (!check_folder("debug-dir", *folder, error))
            return false;
    return check_folder("sysroot", options->input.names.sysroot, error) && compile_patterns(typed, error) &&
           check_stretch(typed, error) && parse_positive("top", typed->top, &options->view.top, error) &&
           parse_positive("pid", typed->pid, &options->input.pid, error);
}

/* Moves the words that GLib did not know to the arguments. */
static bool take_arguments(struct typed *typed, char **rest, GStrvBuilder *arguments, GError **error) {
    for (; *rest; rest++) {
        if ((*rest)[0] != '-' || !(*rest)[1]) {
            g_strv_builder_add(arguments, *rest);
            continue;
        }
        g_ptr_array_add(typed->names, NULL);
        (*rest)[strcspn(*rest, "=")] = '\0';
        const char *nearest = words_nearest(*rest, (const char *const *)typed->names->pdata);
        if (nearest)
            return error_set(error, "unknown option '%s'; did you mean '%s'?", *rest, nearest);
        return error_set(error, "unknown option '%s'; --help lists the options", *rest);
    }
    return true;
}

bool options_parse(struct options *options, const struct usage *usage, int argc, char **argv, GError **error) {
    memory_reserve_stack(); /* every command starts here, with its status for a failure set */
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) unlisted = g_strsplit(usage->unlisted ?: "", " ", 0);
    struct typed typed = {.options = options, .unlisted = unlisted, .names = names};
    g_autoptr(GOptionContext) context = create_context(usage, &typed);
    g_option_context_set_ignore_unknown_options(context, TRUE);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    int end = 0;
    for (; end < argc && strcmp(argv[end], "--") != 0; end++) {
        if (strcmp(argv[end], "--help") == 0 || strcmp(argv[end], "-h") == 0)
            show_help(context, usage);
        g_strv_builder_add(builder, argv[end]);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    bool parsed = g_option_context_parse_strv(context, &words, error) &&
                  take_arguments(&typed, words + 1, builder, error) && check_typed(&typed, error);
    if (end < argc && usage->takes_command)
        options->command = g_strdupv(argv + end + 1);
    else if (end < argc)
        g_strv_builder_addv(builder, (const char **)argv + end + 1);
    options->arguments = g_strv_builder_end(builder);

    for (int i = 0; i < PATTERNS; i++)
        g_strfreev(typed.patterns[i]);
    g_free(typed.metric);
    g_free(typed.top);
    g_free(typed.pid);
    g_free(typed.from);
    g_free(typed.to);
    g_free(typed.duration);
    return parsed;
}

void options_deinit(struct options *options) {
    GRegex *regexes[] = {options->input.process, options->input.ignore_process, options->view.focus,
                         options->view.ignore,   options->view.wrapper,         options->view.idle,
                         options->view.not_idle, options->view.not_wrapper};
    for (size_t i = 0; i < G_N_ELEMENTS(regexes); i++)
        g_clear_pointer(&regexes[i], g_regex_unref);
    g_free(options->output);
    g_free(options->input.names.sysroot);
    g_strfreev(options->input.names.debug_dirs);
    g_strfreev(options->view.threads);
    g_strfreev(options->suppressions);
    g_clear_pointer(&options->leak_rules, g_array_unref);
    g_strfreev(options->name_files);
    g_clear_pointer(&options->view.name_list, name_list_destroy);
    g_strfreev(options->arguments);
    g_strfreev(options->command);
}

static const char *describe_inputs(const struct options *options, const char *const *paths) {
    g_autoptr(GString) line = g_string_new(NULL);
    if (options->input.pid)
        g_string_printf(line, "--pid %d", options->input.pid);
    const struct {
        const char *name;
        int64_t time_ns;
    } times[] = {
        {"duration", options->input.duration_ns}, {"from", options->input.from_ns}, {"to", options->input.to_ns}};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        if (times[i].time_ns)
            g_string_append_printf(line, "%s--%s %.15gms", line->len ? " " : "", times[i].name,
                                   (double)times[i].time_ns / 1e6);
    for (; *paths; paths++)
        words_append_quoted(line, *paths);
    return words_intern(line->str);
}

struct view *options_open_view(const struct options *options, const char *const *paths, struct profile **profile,
                               GError **error) {
    if (options->scan && !attach_scan(options->input.pid, error))
        return NULL;
    *profile = input_load(paths, &options->input, error);
    if (!*profile)
        return NULL;
    struct view *view = view_create(*profile, &options->view);
    view->options.inputs = describe_inputs(options, paths);
    return view;
}

int options_take_pid(const struct options *options, const char *command, GError **error) {
    char **arguments = options->arguments;
    guint64 pid = (guint64)options->input.pid;
    if (g_strv_length(arguments) + (pid != 0) != 1)
        return error_set(error, "%s needs one pid: analyzer %s PID", command, command);
    if (!pid && !g_ascii_string_to_unsigned(arguments[0], 10, 1, INT_MAX, &pid, NULL))
        return error_set(error, "%s needs the pid of a running process, not '%s'", command, arguments[0]);
    return (int)pid;
}
