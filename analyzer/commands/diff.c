#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/format_flags.h"
#include "analyzer/commands/options.h"
#include "analyzer/coverage/warnings.h"
#include "analyzer/figures/samples.h"
#include "analyzer/names/python.h"
#include "analyzer/render/diff_formats.h"

struct job {
    const struct diff *diff;
    const struct diff_format *format;
};

static const struct diff_format *parse(struct options *options, int argc, char **argv, GError **error) {
    struct format_flags flags = {0};
    for (const struct diff_format *format = diff_formats; format->name; format++)
        format_flags_add(&flags, format->name, format->help);
    const struct usage usage = {
        .synopsis = "diff [FORMAT] [OPTIONS] [-o FILE] OLD NEW",
        .summary = "Shows what grew and shrank between two profiles or folders, by function and by stack.\n"
                   "Code is matched by name. Keep OLD with `analyzer save` before its program is rebuilt.",
        .examples = "Examples:\n"
                    "  analyzer diff before.json after.json\n"
                    "  analyzer diff --metric peak-bytes --top 20 before/ after/\n"
                    "  analyzer diff --html -o diff.html before.json after.json",
        .groups = OPTIONS_OUTPUT | OPTIONS_VIEW | OPTIONS_INPUT | OPTIONS_STRETCH,
        .unlisted = "pid idle not-idle no-idle",
        .entries = flags.entries,
    };
    if (!options_parse(options, &usage, argc, argv, error))
        return NULL;
    if (options->input.pid) {
        error_set(error, "diff reads files; take each with analyzer save -o FILE --pid %d", options->input.pid);
        return NULL;
    }
    if (g_strv_length(options->arguments) != SIDES) {
        error_set(error, "diff takes two profiles or folders, OLD and NEW, and got %u",
                  g_strv_length(options->arguments));
        return NULL;
    }
    int chosen = format_flags_chosen(&flags, error);
    return chosen < 0 ? NULL : &diff_formats[chosen];
}

/* The metric that the output is about, or NULL for all of them. */
static const struct metric *sole_metric(const struct job *job) {
    const struct view *view = job->diff->views[NEW];
    return job->format->flags & FORMAT_ONE_METRIC ? view->metric : view->options.metric;
}

/* A side that did not record the metric would read as zero, and everything as new or gone. */
static bool both_recorded(const struct job *job, GError **error) {
    const struct metric *metric = sole_metric(job);
    for (enum side side = OLD; metric && side < SIDES; side++) {
        struct view *view = job->diff->views[side];
        bool is_known = metric_recorded(metric, view->profile) && samples_known(view, metric);
        g_autofree char *no_data = is_known ? NULL : warnings_no_data(view, metric);
        if (no_data)
            return error_set(error, "%s: %s", view->options.inputs, no_data);
    }
    return true;
}

static bool write_diff(void *data, FILE *out, GError **error) {
    const struct job *job = data;
    if (!job->format->render(job->diff, out, error))
        return false;
    fflush(out);
    const struct metric *metric = sole_metric(job);
    if (!(job->format->flags & FORMAT_HAS_WARNINGS)) {
        g_autoptr(GPtrArray) warnings = diff_warnings(job->diff, metric);
        for (unsigned i = 0; i < warnings->len; i++)
            error_print("warning: %s", (char *)warnings->pdata[i]);
    }
    struct view *const *views = job->diff->views;
    g_autofree char *no_data =
        metric && !samples_total(views[OLD], metric) ? warnings_no_data(views[NEW], metric) : NULL;
    if (no_data)
        error_print("%s", no_data);
    return true;
}

int command_diff(int argc, char **argv, GError **error) {
    g_auto(Options) options = {0};
    const struct diff_format *format = parse(&options, argc, argv, error);
    if (!format || !destination_spares(options.output, options.arguments, error))
        return STATUS_ERROR;
    options.view.fixed_wrappers = true;
    g_autoptr(Profile) old_profile = NULL;
    g_autoptr(Profile) new_profile = NULL;
    g_autoptr(View) old_view =
        options_open_view(&options, (const char *[]){options.arguments[OLD], NULL}, &old_profile, error);
    if (!old_view)
        return STATUS_ERROR;
    g_autoptr(View) new_view =
        options_open_view(&options, (const char *[]){options.arguments[NEW], NULL}, &new_profile, error);
    if (!new_view)
        return STATUS_ERROR;
    if (!python_is_in(old_profile) || !python_is_in(new_profile))
        old_view->options.native = new_view->options.native = true;
    g_autoptr(Diff) diff = diff_create(old_view, new_view);
    struct job job = {diff, format};
    bool done = both_recorded(&job, error) &&
                destination_write(options.output, format->flags & FORMAT_BINARY, write_diff, &job, error);
    return done ? STATUS_DONE : STATUS_ERROR;
}
