#include "analyzer/base/error.h"
#include "analyzer/base/memory.h"
#include "analyzer/base/progress.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/options.h"
#include "analyzer/launch/child.h"
#include "analyzer/launch/launch.h"
#include "analyzer/serve/server.h"
#include "common/units.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct serving {
    struct options options;
    struct launch_settings settings;
    char *listen, *token_file, *max_memory;
    uint64_t most_bytes;
    gboolean all;
    struct access access;
};

static bool parse(struct serving *serving, int argc, char **argv, GError **error) {
    struct options *options = &serving->options;
    GOptionEntry entries[G_N_ELEMENTS(serving->settings.entries) + 4] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &serving->listen, "Where to listen (127.0.0.1:6060)", "ADDRESS:PORT"},
        {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &serving->token_file,
         "Answer anyone with the token in it, and no other", "FILE"},
        {"max-memory", 0, 0, G_OPTION_ARG_STRING, &serving->max_memory, "Answer 503 rather than take more (1GiB)",
         "SIZE"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &serving->all, "Serve all of your processes that run under libprof", NULL}};
    memcpy(entries + 4, launch_settings_entries(&serving->settings, 0), sizeof(serving->settings.entries));
    const struct usage usage = {
        .synopsis = "serve [OPTIONS] (--pid PID | --all | -- COMMAND)",
        .summary = "Serves Go's /debug/pprof endpoints, Prometheus's /metrics and /targets, and a page at /, from\n"
                   "outside the processes. The options that say what to record are for a COMMAND.\n"
                   "Without --token-file it listens only on loopback, and answers only your own user and root.",
        .examples = "Examples:\n"
                    "  analyzer serve -- ./server\n"
                    "  analyzer serve --all --listen :6060 --token-file token\n"
                    "  go tool pprof -top 'http://localhost:6060/debug/pprof/allocs?seconds=10'",
        .groups = OPTIONS_VIEW | OPTIONS_INPUT,
        .entries = entries,
        .unlisted = "for metric alone reverse suppressions lines per-thread delay duration seed",
        .takes_command = true,
    };
    if (!options_parse(options, &usage, argc, argv, error))
        return false;
    if (options->arguments[0] || (options->command && !options->command[0]) ||
        serving->all + !!options->input.pid + !!options->command != 1)
        return error_set(error, "serve needs one of --pid PID, --all and -- COMMAND");
    for (int i = 0; !options->command && i < SETTINGS; i++)
        if (serving->settings.values[i] && i != SETTING_LEDGER_DIR)
            return error_set(error,
                             "the options that say what to record need a command; a running process has its own");
    const char *cause = units_parse_size(serving->max_memory ?: "1GiB", &serving->most_bytes);
    if (cause || !serving->most_bytes)
        return error_set(error, "--max-memory '%s': %s", serving->max_memory, cause ?: "it must be above 0");
    g_autoptr(Snapshot) reading = options->input.pid ? snapshot_of_process(options->input.pid, error) : NULL;
    return (reading || !options->input.pid) && launch_settings_settle(&serving->settings, error) &&
           access_open(&serving->access, serving->listen ?: "127.0.0.1:6060", serving->token_file, error);
}

static int serve(struct serving *serving, const char *run, GError **error) {
    const struct options *options = &serving->options;
    struct fleet fleet;
    fleet_init(&fleet, &(struct fleet_options){options->input.pid, run, serving->settings.values[SETTING_LEDGER_DIR],
                                               &options->input, &options->view, serving->most_bytes});
    bool has_served = server_run(&serving->access, &fleet, error);
    fleet_deinit(&fleet);
    return has_served ? STATUS_DONE : STATUS_ERROR;
}

/* This process stands in for the command, as `run` does, so the server is a child beside it. Scrapers expect CPU
 * samples. */
static int serve_command(struct serving *serving, GError **error) {
    g_auto(Launch) launch = {.run_id = launch_make_run_id()};
    int parent = getpid(), server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0); /* out of reach of the terminal's signals */
        signal(SIGTTOU, SIG_IGN);
        return getppid() == parent ? serve(serving, launch.run_id, error) : STATUS_DONE;
    }
    if (server < 0) {
        error_set(error, "cannot start the server: %s", g_strerror(errno));
        return LAUNCH_FAILED;
    }
    memory_set_status(LAUNCH_FAILED);
    close(serving->access.fd); /* or it would go on listening if the server died */
    serving->access.fd = -1;
    if (!launch_settings_get(&serving->settings, SETTING_EVENTS))
        launch_settings_add_events(&serving->settings, "+cpu");
    launch.symbols.debug_dirs = (const char *const *)serving->options.input.names.debug_dirs;
    bool has_run = launch_run(&launch, &serving->settings, serving->options.command, error);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    return has_run ? child_end_alike(launch.wait_status) : launch.failure;
}

int command_serve(int argc, char **argv, GError **error) {
    struct serving serving = {0};
    int status = STATUS_ERROR;
    if (parse(&serving, argc, argv, error)) {
        progress_stop();
        error_print("serving at %s", serving.access.url);
        status = serving.options.command ? serve_command(&serving, error) : serve(&serving, NULL, error);
    }
    access_deinit(&serving.access);
    launch_settings_deinit(&serving.settings);
    options_deinit(&serving.options);
    g_free(serving.listen);
    g_free(serving.token_file);
    g_free(serving.max_memory);
    return status;
}
