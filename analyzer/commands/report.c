#include "analyzer/commands/report.h"

#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/commands/commands.h"
#include "analyzer/coverage/warnings.h"

void report_warn(struct view *view, const struct metric *metric) {
    g_autoptr(GPtrArray) warnings = warnings_collect(view, metric);
    for (unsigned i = 0; i < warnings->len; i++)
        error_print("warning: %s", (char *)warnings->pdata[i]);
}

bool report_render(struct view *view, const struct format *format, FILE *out, GError **error) {
    if (!format->render(view, out, error))
        return false;
    fflush(out);
    bool one_metric = format->flags & FORMAT_ONE_METRIC;
    if (!(format->flags & FORMAT_HAS_WARNINGS))
        report_warn(view, one_metric ? view->metric : view->options.metric);
    g_autofree char *no_data = one_metric || view->options.metric ? warnings_no_data(view, view->metric) : NULL;
    if (no_data)
        error_print("%s", no_data);
    return true;
}

struct job {
    struct view *view;
    const struct format *format;
};

static bool write_report(void *data, FILE *out, GError **error) {
    const struct job *job = data;
    return report_render(job->view, job->format, out, error);
}

/* The arguments do not name the files that were found in a folder. */
static bool spares_profiles(const char *output, const struct profile *profile, GError **error) {
    PROCESSES_EACH (profile, process)
        if (!destination_spares(output, (char *[]){(char *)process->file, NULL}, error))
            return false;
    return true;
}

bool report_print(const struct options *options, const char *const *paths, GError **error) {
    g_autoptr(Profile) profile = NULL;
    g_autoptr(View) view = options_open_view(options, paths, &profile, error);
    struct job job = {view, options->format ?: &formats[0]};
    return view && spares_profiles(options->output, profile, error) &&
           destination_write(options->output, job.format->flags & FORMAT_BINARY, write_report, &job, error);
}

static char *describe_program(void) {
    GString *text = g_string_new("Reads the profiles that libprof.so writes. A PROFILE is a file or a folder of them;\n"
                                 "several are merged.\n\nCommands (each has its own --help):");
    for (const struct command *command = commands; command->name; command++)
        g_string_append_printf(text, "\n  %-8s%s", command->name, command->help);
    return g_string_free(text, FALSE);
}

static char *describe_choices(void) {
    GString *text = g_string_new("Metrics (the default is blocked):\n");
    for (int i = 0; i < METRICS; i++)
        g_string_append_printf(text, "  %-18s%s\n", metrics[i].name, metrics[i].description);
    g_string_append(text, "\nHistograms:\n");
    for (int i = 0; i < DISTRIBUTIONS; i++)
        g_string_append_printf(text, "  %-18s%c%s\n", distributions[i].name,
                               g_ascii_toupper(distributions[i].description[0]), distributions[i].description + 1);
    g_string_append(text, "\nExamples:\n"
                          "  analyzer run -- ./server                    Profile a program and print a summary\n"
                          "  LD_PRELOAD=libprof.so ./server              Leave prof.server.PID.json\n"
                          "  analyzer prof.server.4242.json              What it allocated and waited for\n"
                          "  analyzer --metric peak-bytes profiles/      More about one metric\n"
                          "  analyzer --pid 4242                         What a hung process waits for\n"
                          "  analyzer --pid 4242 --scan                  What a fat one has lost, and what it keeps\n"
                          "  analyzer --from 2s --to 5s profiles/        Only a stretch of the run\n"
                          "  analyzer --trace -o trace.json profiles/    The waits on a timeline, for Perfetto\n"
                          "  analyzer --html -o report.html profiles/    A page with flame graphs\n"
                          "  analyzer --folded --metric lock-blame profiles/ | flamegraph.pl > blame.svg\n"
                          "  analyzer --histogram off-cpu --thread worker profiles/\n"
                          "  analyzer --version");
    return g_string_free(text, FALSE);
}

int command_report(int argc, char **argv, GError **error) {
    g_autofree char *summary = describe_program();
    g_autofree char *examples = describe_choices();
    const struct usage usage = {
        .synopsis = "[FORMAT] [OPTIONS] [-o FILE] PROFILE...\n"
                    "       analyzer [FORMAT] [OPTIONS] [-o FILE] --pid PID\n"
                    "       analyzer COMMAND ...",
        .summary = summary,
        .examples = examples,
        .groups = OPTIONS_FORMATS | OPTIONS_OUTPUT | OPTIONS_VIEW | OPTIONS_INPUT | OPTIONS_STRETCH | OPTIONS_WATCH |
                  OPTIONS_SCAN,
    };
    g_auto(Options) options = {0};
    if (!options_parse(&options, &usage, argc, argv, error) ||
        !destination_spares(options.output, options.arguments, error))
        return STATUS_ERROR;
    return report_print(&options, (const char *const *)options.arguments, error) ? STATUS_DONE : STATUS_ERROR;
}
