#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/check/doubts.h"
#include "analyzer/check/own_peak.h"
#include "analyzer/check/recording.h"
#include "analyzer/check/tools.h"
#include "analyzer/check/user_file.h"
#include "analyzer/commands/check_request.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/report.h"
#include "analyzer/coverage/unnamed.h"
#include "analyzer/coverage/warnings.h"
#include "analyzer/findings/findings.h"
#include "analyzer/view/suppressions.h"
#include "analyzer/wording/wording.h"

#include <string.h>

struct job {
    struct check_request request;
    struct recording recording;
    struct baseline *baseline;
    struct profile *profile;
    struct view *view;
    struct verdict *verdict;
    char *failure; /* how the run was cut short; or NULL */
    char *tools;   /* the programs that were left out, as a list; or NULL */
};

static void job_deinit(struct job *job) {
    g_clear_pointer(&job->verdict, verdict_destroy);
    g_clear_pointer(&job->view, view_destroy);
    g_clear_pointer(&job->profile, profile_destroy);
    g_clear_pointer(&job->baseline, baseline_destroy);
    g_free(job->failure);
    g_free(job->tools);
    recording_deinit(&job->recording);
    check_request_deinit(&job->request);
}

typedef struct job Job;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_deinit)

static bool is_stdout(const char *path) {
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* Frees the doubt. */
static bool is_beyond(char *doubt, GError **error) {
    bool sure = !doubt || error_set(error, "%s", doubt);
    g_free(doubt);
    return sure;
}

static struct baseline *baseline_of_profile(struct job *job, const char *path, GError **error) {
    struct options options = job->request.options;
    options.input.pid = 0;
    g_autoptr(Profile) profile = NULL;
    options.view.fixed_wrappers = true;
    g_autoptr(View) view = options_open_view(&options, (const char *[]){path, NULL}, &profile, error);
    bool partial = job->request.partial;
    if (!view || !(partial || is_beyond(doubts_of_endings(profile), error)))
        return NULL;
    struct baseline *baseline = baseline_of_view(view, partial, job->request.by_command, error);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    unnamed_warn(view, &metrics[METRIC_ALLOC_BYTES], warnings);
    for (unsigned i = 0; i < warnings->len; i++)
        verdict_warn(job->verdict, g_strconcat("In the baseline: ", warnings->pdata[i], NULL));
    return baseline;
}

/* A test that was saved under a name with cargo's hash is found until it is saved again. */
static struct baseline *read_baseline(const struct check_request *request, GError **error) {
    const struct test_name *name = &request->name, *exact = &request->exact_name;
    struct baseline *baseline = NULL;
    if (exact->command != name->command)
        baseline = baseline_read(request->baseline, name->test ?: name->command, NULL, NULL)
                       ?: baseline_read(request->baseline, exact->test ?: exact->command, NULL, NULL);
    return baseline ?: baseline_read(request->baseline, name->test, name->command, error);
}

static bool read_limits(struct job *job, GError **error) {
    const struct check_request *request = &job->request;
    for (char **path = request->budgets; path && *path; path++)
        if (!limits_add_budget(request->limits, *path, error))
            return false;
    const char *path = request->baseline;
    if (!path)
        return true;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return error_set(error, "there is no baseline %s; make one with --save-baseline", path);
    if (request->test && user_file_is_profile(path))
        return error_set(error, "--test needs a file from --save-baseline, and %s is a profile", path);
    job->baseline = user_file_is_profile(path) ? baseline_of_profile(job, path, error) : read_baseline(request, error);
    if (!job->baseline)
        g_prefix_error(error, "--baseline: ");
    return job->baseline != NULL;
}

static bool is_about_memory(const struct check_request *request) {
    LIMITS_EACH (request->limits, limit)
        if (!metric_is_of_memory(limit->metric))
            return false;
    return true;
}

/* Mappings are needed to tell what the heap's figures leave out. */
static void choose_events(struct job *job) {
    const struct check_request *request = &job->request;
    bool chosen = launch_settings_get(&request->settings, SETTING_EVENTS) != NULL;
    if (!chosen && is_about_memory(request))
        job->recording.settings->values[SETTING_EVENTS] = g_strdup("heap,python");
    bool needs_memory = job->baseline || request->save_baseline;
    LIMITS_EACH (request->limits, limit) {
        if (!metric_is_of_pools(limit->metric))
            recording_add_event(&job->recording, limit->metric->event);
        if (limit->metric == &metrics[METRIC_WALL] || metric_is_of_lock_waits(limit->metric))
            recording_add_event(&job->recording, metrics[METRIC_BLOCKED].event);
        needs_memory |= metric_is_of_memory(limit->metric) && !metric_is_of_pools(limit->metric);
    }
    if (needs_memory)
        recording_add_event(&job->recording, "heap,+mmap");
    if (job->baseline ? baseline_has_leaks(job->baseline) : request->save_baseline && !chosen)
        recording_add_event(&job->recording, metrics[METRIC_LEAK_BYTES].event);
}

static bool limits_an_own_peak(const struct check_request *request) {
    LIMITS_EACH (request->limits, limit)
        if (own_peak_is_limited(limit, &request->options.view))
            return true;
    return false;
}

static const char *const *record(struct job *job, GError **error) {
    struct check_request *request = &job->request;
    bool parsed = request->save_baseline ? is_stdout(request->save_baseline)
                                         : request->format != check_formats && is_stdout(request->options.output);
    job->recording =
        (struct recording){&request->settings, &request->options.input, request->partial, .spares_stdout = parsed};
    choose_events(job);
    if (limits_an_own_peak(request) && !recording_add_journals(&job->recording, error))
        return NULL;
    bool is_recorded = recording_run(&job->recording, request->options.command, request->runs, error);
    job->failure = g_steal_pointer(&job->recording.failure);
    if (!is_recorded)
        return NULL;
    const char *const *paths = (const char *const *)job->recording.paths->pdata;
    return job->recording.scratch || report_save_each(paths, &request->options.input.names, error) ? paths : NULL;
}

static bool leave_out_tools(struct job *job, GError **error) {
    const struct options *options = &job->request.options;
    if (!options->command || options->input.process ||
        !tools_may_be_left_out(job->view, options->command, job->baseline))
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct profile *kept = tools_leave_out(job->view, names);
    struct view *view = view_create(kept, &job->view->options);
    view_destroy(job->view);
    profile_destroy(job->profile);
    job->profile = kept;
    job->view = view;
    job->tools = names->len ? words_list(names, names->len) : NULL;
    return job->profile->processes->len ||
           error_set(error, "no test ran, only build tools: %s; --process . judges those", job->tools);
}

static bool open_profile(struct job *job, GError **error) {
    const struct check_request *request = &job->request;
    const struct options *options = &request->options;
    const char *const *paths = options->command ? record(job, error) : (const char *const *)options->arguments;
    job->view = paths ? options_open_view(options, paths, &job->profile, error) : NULL;
    if (!job->view)
        return false;
    job->view->options.fixed_wrappers = true;
    job->view->options.native |= job->baseline && !job->baseline->has_python;
    job->view->options.about_memory = is_about_memory(request);
    bool is_whole_run = options->command || (paths[0] && g_file_test(paths[0], G_FILE_TEST_IS_DIR));
    bool is_whole = !request->partial && !options->input.process && !options->input.ignore_process;
    if (!request->save_baseline && !is_beyond(doubts_of_folders(job->profile, paths), error))
        return false;
    if (!options->command && !request->partial)
        job->failure = doubts_of_endings(job->profile);
    /* What is missing from a run cannot undo a broken limit, and after a failure nothing else is judged. */
    return (job->failure || request->partial || is_beyond(doubts_of_children(job->profile, is_whole_run), error)) &&
           (job->failure || !is_whole || is_beyond(doubts_of_absences(job->profile), error)) &&
           leave_out_tools(job, error) && is_beyond(doubts_of_filters(job->view), error);
}

/* Runs are kept apart for a baseline, so a warning that they are added together would be false. */
static GPtrArray *collect_warnings(const struct job *job, const struct metric *metric) {
    GPtrArray *warnings = warnings_collect(job->view, metric);
    for (unsigned i = warnings->len; i-- > 0 && !job->request.limits->len;)
        if (strstr(warnings->pdata[i], "more than one run"))
            g_ptr_array_remove_index(warnings, i);
    if (job->tools)
        g_ptr_array_add(warnings,
                        g_strdup_printf("Left out as build tools: %s. --process . judges them too.", job->tools));
    struct finding lost;
    if (findings_of_lost_mappings(job->view, &lost))
        g_ptr_array_add(warnings, g_strconcat(wording_of_finding(job->view, &lost), ".", NULL));
    return warnings;
}

static int save(struct job *job, GError **error) {
    const char *path = job->request.save_baseline;
    bool is_open = open_profile(job, error);
    if (job->failure) {
        g_clear_error(error);
        error_set(error, "%s", job->failure);
    }
    job->baseline = is_open && !job->failure
                        ? baseline_of_view(job->view, job->request.partial, job->request.by_command, error)
                        : NULL;
    if (!job->baseline) {
        g_prefix_error(error, "no baseline was saved: ");
        return STATUS_ERROR;
    }
    if (!baseline_save(job->baseline, path, job->request.name.test, error))
        return STATUS_ERROR;
    g_autoptr(GPtrArray) warnings = collect_warnings(job, &metrics[METRIC_ALLOC_BYTES]);
    for (unsigned i = 0; i < warnings->len; i++)
        error_print("warning: %s", (char *)warnings->pdata[i]);
    if (!baseline_has_leaks(job->baseline))
        error_print("warning: leaks were not recorded (LIBPROF_EVENTS=+leaks), so this baseline cannot catch one");
    if (job->baseline->threaded && job->baseline->runs == 1)
        error_print("warning: %s " BASELINE_ONE_RUN_ADVICE, job->baseline->threaded);
    unsigned programs = HASH_COUNT(job->baseline->programs);
    error_print("saved %u program%s from %s run%s in %s", programs, words_plural(programs),
                COUNT_TEXT(job->baseline->runs), words_plural(job->baseline->runs), path);
    return STATUS_DONE;
}

static void judge(struct job *job) {
    const struct check_request *request = &job->request;
    const struct input_options *input = &request->options.input;
    struct verdict *verdict = job->verdict = verdict_create();
    verdict->partial = request->partial;
    g_autoptr(GError) error = NULL;
    if (!read_limits(job, &error) || !open_profile(job, &error)) {
        verdict_refuse(verdict, g_strdup(job->failure ?: error ? error->message : "no profile was read"));
        return;
    }
    verdict->suppressions = suppressions_count(job->view);
    verdict->journal_folder = job->recording.journal_folder;
    verdict_judge_limits(verdict, job->view, request->limits);
    if (job->baseline)
        verdict_judge_baseline(verdict, job->view, job->baseline, &request->tolerances,
                               input->process || input->ignore_process);
    g_autoptr(GArray) failures = findings_of_failures(job->view);
    ARRAY_EACH (const struct finding, failures, finding)
        verdict_warn(verdict, g_strconcat(wording_of_finding(job->view, finding), ".", NULL));
    if (job->failure && failures->len)
        verdict_cut_short(
            verdict, g_strdup_printf("%s, after an allocation failed in %s", job->failure,
                                     g_array_index(failures, struct finding, 0).function ?: "an unknown function"));
    else if (job->failure)
        verdict_cut_short(verdict, g_strdup(job->failure));
    g_autoptr(GPtrArray) warnings = collect_warnings(job, NULL);
    for (unsigned i = 0; i < warnings->len; i++)
        verdict_warn(verdict, g_strdup(warnings->pdata[i]));
}

static bool write_report(void *data, FILE *out, GError **error G_GNUC_UNUSED) {
    const struct job *job = data;
    job->request.format->render(job->verdict, out);
    return true;
}

/* A report is written even when nothing was judged, so that a CI never shows a stale one. The log gets the text. */
static bool report(struct job *job, GError **error) {
    const struct check_request *request = &job->request;
    bool to_file = !is_stdout(request->options.output), has_results = job->verdict->results->len > 0;
    if ((to_file || has_results || request->format != check_formats) &&
        !destination_write(request->options.output, false, write_report, job, error))
        return false;
    if (to_file && has_results)
        check_render_text(job->verdict, stdout);
    fflush(stdout);
    g_autoptr(GPtrArray) reasons = check_reasons(job->verdict);
    return !reasons->len || error_set(error, "cannot judge: %s", (char *)reasons->pdata[0]);
}

int command_check(int argc, char **argv, GError **error) {
    g_auto(Job) job = {0};
    if (!check_request_parse(&job.request, argc, argv, error))
        return STATUS_ERROR;
    if (job.request.save_baseline)
        return save(&job, error);
    judge(&job);
    static const int statuses[OUTCOMES] = {STATUS_DONE, STATUS_LIMIT_BROKEN, STATUS_ERROR};
    return report(&job, error) ? statuses[verdict_outcome(job.verdict)] : STATUS_ERROR;
}
