#include "analyzer/check/recording.h"

#include "analyzer/base/error.h"
#include "analyzer/launch/launch.h"
#include "common/journal_code.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void recording_add_event(struct recording *recording, const char *event) {
    g_autofree char *events = g_strconcat("+", event, NULL);
    launch_settings_add_events(recording->settings, events);
}

bool recording_add_journals(struct recording *recording, GError **error) {
    g_autofree char *folder = g_dir_make_tmp("libprof-journals-XXXXXX", error);
    if (!folder)
        return false;
    recording->journal_folder = g_canonicalize_filename(folder, NULL);
    g_setenv(JOURNAL_VARIABLE, recording->journal_folder, TRUE);
    return true;
}

static bool launch_aside(const struct recording *recording, struct launch *launch, char **command, GError **error) {
    int kept = recording->spares_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (kept >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    launch->symbols.debug_dirs = (const char *const *)recording->input->names.debug_dirs;
    bool started = launch_run(launch, recording->settings, command, error);
    if (kept >= 0) {
        dup2(kept, STDOUT_FILENO);
        close(kept);
    }
    return started;
}

static char *describe_failure(int status, const char *name) {
    if (WIFSIGNALED(status))
        return g_strdup_printf("the command failed: %s was killed by signal %d (%s)", name, WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status)
               ? g_strdup_printf("the command failed: %s exited with status %d", name, WEXITSTATUS(status))
               : NULL;
}

/* A process that --process or --ignore-process leaves out may go on running. */
static bool is_left_out(const struct input_options *input, int pid) {
    g_autoptr(Profile) profile = input_create(input);
    return input_read_live(profile, pid, NULL) && !input_keeps_process(input, profile->processes->pdata[0]);
}

static bool is_awaited(const void *data, int pid) {
    const struct recording *recording = data;
    const struct input_options *input = recording->input;
    return g_strcmp0(launch_settings_get(recording->settings, SETTING_CHILDREN), "0") != 0 &&
           !((input->process || input->ignore_process) && is_left_out(input, pid));
}

static bool check_whole(const struct recording *recording, const struct launch *launch, const char *name,
                        GError **error) {
    if (launch->obstacle && !recording->input->process)
        return error_set(error, "%s", launch->obstacle);
    for (unsigned i = 0; i < launch->running->len; i++) {
        int pid = g_array_index(launch->running, int, i);
        if (!is_left_out(recording->input, pid))
            return error_set(error, "%s left process %d running; wait for it, or name it in --ignore-process", name,
                             pid);
    }
    return true;
}

static bool run_once(struct recording *recording, char **command, GError **error) {
    struct orphans orphans = {.matters = is_awaited, .context = recording};
    g_auto(Launch) launch = {.orphans = &orphans};
    bool started = launch_aside(recording, &launch, command, error);
    orphans_deinit(&orphans);
    if (!started)
        return false;
    recording->failure = recording->partial ? NULL : describe_failure(launch.wait_status, command[0]);
    if (!recording->partial && !recording->failure && !check_whole(recording, &launch, command[0], error))
        return false;
    if (!launch.profiles[0])
        return error_set(error, "%s left no profile", command[0]);
    for (char **path = launch.profiles; *path; path++)
        g_ptr_array_add(recording->paths, g_strdup(*path));
    return true;
}

bool recording_run(struct recording *recording, char **command, int times, GError **error) {
    recording->paths = g_ptr_array_new_with_free_func(g_free);
    if (!launch_settings_get(recording->settings, SETTING_OUTPUT)) {
        recording->scratch = g_dir_make_tmp("libprof-check-XXXXXX", error);
        if (!recording->scratch)
            return false;
        recording->settings->values[SETTING_OUTPUT] = g_strconcat(recording->scratch, "/", NULL);
    }
    for (int i = 0; i < times && !recording->failure; i++)
        if (!run_once(recording, command, error))
            return false;
    g_ptr_array_add(recording->paths, NULL);
    return true;
}

/* Frees the path, which may be NULL. */
static void remove_folder(char *folder) {
    g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        unlink(path);
    }
    if (folder)
        rmdir(folder);
    g_free(folder);
}

void recording_deinit(struct recording *recording) {
    g_clear_pointer(&recording->paths, g_ptr_array_unref);
    remove_folder(recording->scratch);
    remove_folder(recording->journal_folder);
    g_free(recording->failure);
}
