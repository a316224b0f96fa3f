#include "analyzer/launch/settings.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/launch/config.h"
#include "analyzer/redirect/shapes.h"
#include "common/variables.h"

#include <string.h>

#define LIBRARY_NAME "libprof.so"

static const struct {
    const char *option, *variable, *argument, *help;
} rows[SETTINGS] = {
    [SETTING_FOR] = {"for", "LIBPROF_FOR", "QUESTION", "Record what a question of memory, latency or hang needs"},
    [SETTING_EVENTS] =
        {"events", "LIBPROF_EVENTS", "LIST",
         "heap,mmap,locks,blocking,python; also leaks, retention, lifetimes, cpu, wall, trace, lock-order, "
         "alloc-latency; +cpu adds one"},
    [SETTING_SAMPLE_BYTES] = {"sample-bytes", "LIBPROF_SAMPLE_BYTES", "SIZE", "Sample one allocation in SIZE bytes"},
    [SETTING_CPU_HZ] = {"cpu-hz", "LIBPROF_CPU_HZ", "N", "Samples a second per thread, for cpu and wall (99)"},
    [SETTING_SEED] = {"seed", "LIBPROF_SEED", "N", "Make the sampling repeatable"},
    [SETTING_MIN_WAIT] = {"min-wait", "LIBPROF_MIN_WAIT", "TIME", "Keep only waits at least this long"},
    [SETTING_MAX_WAIT] = {"max-wait", "LIBPROF_MAX_WAIT", "TIME", "Keep only waits at most this long"},
    [SETTING_DELAY] = {"delay", "LIBPROF_DELAY", "TIME", "Start recording after this long"},
    [SETTING_DURATION] = {"duration", "LIBPROF_DURATION", "TIME", "Record for this long"},
    [SETTING_CHILDREN] = {"children", "LIBPROF_CHILDREN", "0|1|all",
                          "0 profiles no child, and 1 those that inherit libprof (all)"},
    [SETTING_LEDGER_DIR] = {"ledger-dir", "LIBPROF_LEDGER_DIR", "DIR", "Keep the ledgers of running processes here"},
    [SETTING_DEPTH] = {"depth", "LIBPROF_DEPTH", "N", "Frames to keep of a stack (1024)"},
    [SETTING_ALLOW_SCAN] = {"allow-scan", "LIBPROF_ALLOW_SCAN", "0|1",
                            "1 lets your processes trace it despite Yama, for --scan"},
    [SETTING_OUTPUT] = {"output", "LIBPROF_OUTPUT", "PATH", "A file or a folder/; %n program, %p pid, %h host"},
};

const GOptionEntry *launch_settings_entries(struct launch_settings *settings, unsigned left_out) {
    GOptionEntry *entry = settings->entries;
    for (int i = 0; i < SETTINGS; i++)
        if (!(left_out >> i & 1))
            *entry++ = (GOptionEntry){.long_name = rows[i].option,
                                      .short_name = i == SETTING_OUTPUT ? 'o' : '\0',
                                      .arg = G_OPTION_ARG_FILENAME,
                                      .arg_data = &settings->values[i],
                                      .description = rows[i].help,
                                      .arg_description = rows[i].argument};
    *entry++ = (GOptionEntry){.long_name = "allocator",
                              .arg = G_OPTION_ARG_FILENAME_ARRAY,
                              .arg_data = &settings->allocators,
                              .description = "Record a pool by its functions: 'get(pool, size), put(pool, block)'",
                              .arg_description = "FUNCTIONS"};
    if (!(left_out >> SETTINGS & 1))
        *entry = (GOptionEntry){.long_name = "jit-agents",
                                .arg_data = &settings->jit_agents,
                                .description = "Take the names that JITs report to VTune or OProfile"};
    return settings->entries;
}

void launch_settings_deinit(struct launch_settings *settings) {
    for (int i = 0; i < SETTINGS; i++)
        g_free(settings->values[i]);
    g_strfreev(settings->allocators);
}

const char *launch_settings_get(const struct launch_settings *settings, enum launch_setting setting) {
    const char *value = settings->values[setting] ?: g_getenv(rows[setting].variable);
    return value && *value ? value : NULL;
}

/* By the library's own parser, so that both take the same words. */
static bool check_one(enum launch_setting setting, const char *text, struct settings *parsed, GError **error) {
    if (!*text)
        return error_set(error, "--%s needs a value", rows[setting].option);
    const char *cause = NULL;
    for (const struct variable *variable = variables; variable->name; variable++)
        if (g_str_equal(variable->name, rows[setting].variable))
            cause = variable->parse(text, G_STRUCT_MEMBER_P(parsed, variable->offset));
    return !cause || error_set(error, "--%s '%s': %s", rows[setting].option, text, cause);
}

int64_t launch_settings_wall_hertz(const struct launch_settings *settings) {
    struct settings parsed = {0};
    for (const struct variable *variable = variables; variable->name; variable++)
        variable->parse(variable->fallback, G_STRUCT_MEMBER_P(&parsed, variable->offset));
    for (int i = 0; i < SETTINGS; i++)
        check_one(i, launch_settings_get(settings, i) ?: "", &parsed, NULL);
    return parsed.recording.events & EVENT_WALL ? (int64_t)parsed.recording.cpu_hz : 0;
}

static bool check_all(const struct launch_settings *settings, GError **error) {
    struct settings parsed = {0};
    for (int i = 0; i < SETTINGS; i++)
        if (settings->values[i] && !check_one(i, settings->values[i], &parsed, error))
            return false;
    if (parsed.recording.max_wait_ns && parsed.recording.min_wait_ns > parsed.recording.max_wait_ns)
        return error_set(error, "--min-wait is longer than --max-wait, so no wait would be kept");
    g_autoptr(GArray) pools = shapes_parse_pools(settings->allocators, error);
    return pools;
}

void launch_settings_add_events(struct launch_settings *settings, const char *events) {
    const char *chosen = launch_settings_get(settings, SETTING_EVENTS);
    char *all = g_strconcat(chosen ?: "", chosen ? "," : "", events, NULL);
    g_free(settings->values[SETTING_EVENTS]);
    settings->values[SETTING_EVENTS] = all;
}

bool launch_settings_settle(struct launch_settings *settings, GError **error) {
    static const char *const names[] = {SCHEMA_QUESTIONS(SCHEMA_NAME) NULL};
    static const char *const events[][2] = {SCHEMA_QUESTIONS(SCHEMA_TEXT)};
    const char *question = settings->values[SETTING_FOR] ?: names[QUESTION_ANY];
    size_t index = 0;
    while (names[index] && !g_str_equal(names[index], question))
        index++;
    if (!names[index])
        return error_set_unknown(error, "--for", question, names + QUESTION_MEMORY);
    if (index != QUESTION_ANY)
        launch_settings_add_events(settings, events[index][1]);
    return check_all(settings, error);
}

GPtrArray *launch_settings_variables(const struct launch_settings *settings) {
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < SETTINGS; i++)
        if (launch_settings_get(settings, i))
            g_ptr_array_add(entries, g_strconcat(rows[i].variable, "=", launch_settings_get(settings, i), NULL));
    return entries;
}

/* The analyzer finds its libraries from where it is, so that a build folder or a whole prefix can be moved. */
static char *find_library(const char *in_build, const char *in_libdir, GError **error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *built_path = g_build_filename("..", "preload", in_build, NULL);
    g_autofree char *installed_path = g_build_filename(LIBDIR_FROM_BINDIR, in_libdir, NULL);
    g_autofree char *built = g_canonicalize_filename(built_path, folder);
    g_autofree char *installed = g_canonicalize_filename(installed_path, folder);
    if (g_file_test(installed, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&installed);
    if (g_file_test(built, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&built);
    error_set(error, "cannot find %s; the analyzer's installation is not whole", installed);
    return NULL;
}

char *launch_settings_find_library(GError **error) {
    return find_library(LIBRARY_NAME, LIBRARY_NAME, error);
}

static void prepend(char ***environment, const char *variable, const char *first) {
    const char *rest = g_environ_getenv(*environment, variable);
    g_autofree char *list = g_strjoin(":", first, rest && *rest ? rest : NULL, NULL);
    *environment = g_environ_setenv(*environment, variable, list, TRUE);
}

/* Ours goes first, so that it sees the calls to an allocator that the user preloads. */
static bool preload(char ***environment, const char *library, GError **error) {
    if (strpbrk(library, ":;"))
        return error_set(error, "cannot preload %s: the loader takes no ':' or ';' in a path", library);
    /* LD_PRELOAD is split at spaces too, but the search path is not. */
    g_autofree char *folder = g_path_get_dirname(library);
    if (strchr(library, ' '))
        prepend(environment, "LD_LIBRARY_PATH", folder);
    prepend(environment, "LD_PRELOAD", strchr(library, ' ') ? words_base_name(library) : library);
    return true;
}

/* A second copy of the library would count everything again. */
static void drop_other_copies(char ***environment) {
    const char *list = g_environ_getenv(*environment, "LD_PRELOAD");
    if (!list || !strstr(list, LIBRARY_NAME))
        return;
    g_auto(GStrv) paths = g_strsplit_set(list, ": ", 0);
    *environment = g_environ_unsetenv(*environment, "LD_PRELOAD");
    for (unsigned i = g_strv_length(paths); i-- > 0;)
        if (*paths[i] && !g_str_equal(words_base_name(paths[i]), LIBRARY_NAME))
            prepend(environment, "LD_PRELOAD", paths[i]);
}

static bool add_jit_agents(char ***environment, GError **error) {
    g_autofree char *vtune = find_library("jit/libprof-vtune.so", "libprof/libprof-vtune.so", error);
    g_autofree char *oprofile = vtune ? find_library("jit/libopagent.so.1", "libprof/libopagent.so.1", error) : NULL;
    if (!oprofile)
        return false;
    *environment = g_environ_setenv(*environment, "INTEL_JIT_PROFILER64", vtune, TRUE);
    return preload(environment, oprofile, error);
}

char **launch_settings_environment(const struct launch_settings *settings, const char *run_id, GError **error) {
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LIBPROF_RUN", run_id, TRUE);
    for (int i = 0; i < SETTINGS; i++)
        if (settings->values[i])
            environment = g_environ_setenv(environment, rows[i].variable, settings->values[i], TRUE);
    if (!launch_settings_get(settings, SETTING_CHILDREN))
        environment = g_environ_setenv(environment, rows[SETTING_CHILDREN].variable, "all", TRUE);
    drop_other_copies(&environment);
    g_autofree char *library = launch_settings_find_library(error);
    if (!library || (settings->jit_agents && !add_jit_agents(&environment, error)) ||
        !preload(&environment, library, error))
        return NULL;
    return g_steal_pointer(&environment);
}
