#include "analyzer/attach/attach.h"
#include "analyzer/base/error.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/report.h"
#include "analyzer/launch/outputs.h"
#include "analyzer/symbols/replaced.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool parse(struct options *options, struct launch_settings *settings, struct attach_options *attach, int argc,
                  char **argv, GError **error) {
    gboolean trusts_seccomp = FALSE;
    GOptionEntry entries[G_N_ELEMENTS(settings->entries) + 1] = {
        {"trust-seccomp", 0, 0, G_OPTION_ARG_NONE, &trusts_seccomp,
         "Attach though the process has a seccomp filter of its own", NULL}};
    memcpy(entries + 1,
           launch_settings_entries(settings, 1U << SETTING_CHILDREN | 1U << SETTING_ALLOW_SCAN | 1U << SETTINGS),
           sizeof(settings->entries));
    const struct usage usage = {
        .synopsis = "attach [FORMAT] [OPTIONS] PID",
        .summary = "Loads libprof.so into a running process, and records until --duration is over, Ctrl-C is\n"
                   "pressed or the process ends. Then it restores the process's calls, writes a profile and\n"
                   "prints its report. It needs the right to ptrace the process.",
        .examples = "Examples:\n"
                    "  analyzer attach --duration 10s 4242\n"
                    "  analyzer attach --duration 1s 4242                     Why it hangs\n"
                    "  analyzer attach --events +leaks -o leaks.json 4242     What it loses from now until Ctrl-C",
        .groups = OPTIONS_FORMATS | OPTIONS_VIEW | OPTIONS_INPUT,
        .unlisted = "pid process ignore-process alone",
        .entries = entries,
    };
    if (!options_parse(options, &usage, argc, argv, error) || !launch_settings_settle(settings, error))
        return false;
    *attach =
        (struct attach_options){options_take_pid(options, "attach", error), settings, .trusts_seccomp = trusts_seccomp};
    if (!attach->pid)
        return false;
    options->input.pid = 0;
    const char *output = launch_settings_get(settings, SETTING_OUTPUT);
    return (g_strcmp0(output, "/dev/null") != 0 ||
            error_set(error, "attach needs a file for its profile; choose another with -o")) &&
           outputs_prepare(output, error);
}

/* A container's files stay within reach after it has ended, until this process does. */
static void find_root(struct names_options *names, int pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *space = g_strdup_printf("/proc/%d/ns/mnt", pid);
    struct stat ours, its;
    if (names->sysroot || stat("/proc/self/ns/mnt", &ours) != 0 || stat(space, &its) != 0 || ours.st_ino == its.st_ino)
        return;
    int fd = open(space, O_RDONLY | O_CLOEXEC) < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
    names->sysroot = fd < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d", fd);
}

int command_attach(int argc, char **argv, GError **error) {
    g_auto(Options) options = {0};
    g_auto(LaunchSettings) settings = {0};
    struct attach_options attach;
    if (!parse(&options, &settings, &attach, argc, argv, error))
        return STATUS_ERROR;
    find_root(&options.input.names, attach.pid);
    replaced_hold(attach.pid);
    attach.symbols = (struct symbols_options){.sysroot = options.input.names.sysroot,
                                              .debug_dirs = (const char *const *)options.input.names.debug_dirs};
    if (!rights_of_process(attach.pid, &attach.symbols.rights)) {
        error_set(error, "pid %d: there is no such process", attach.pid);
        return STATUS_ERROR;
    }
    g_autofree char *path = attach_record(&attach, error);
    const char *const paths[] = {path, NULL};
    if (!path || !report_save_each(paths, &options.input.names, error) || !report_print(&options, paths, error))
        return STATUS_ERROR;
    error_print("wrote %s", path);
    return STATUS_DONE;
}
