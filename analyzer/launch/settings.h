/* An option for each of the library's variables, and the environment that they make. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum launch_setting {
    SETTING_FOR,
    SETTING_EVENTS,
    SETTING_SAMPLE_BYTES,
    SETTING_CPU_HZ,
    SETTING_SEED,
    SETTING_MIN_WAIT,
    SETTING_MAX_WAIT,
    SETTING_DELAY,
    SETTING_DURATION,
    SETTING_CHILDREN,
    SETTING_LEDGER_DIR,
    SETTING_DEPTH,
    SETTING_ALLOW_SCAN,
    SETTING_OUTPUT,
    SETTINGS
};

/* All zero is the default. */
struct launch_settings {
    char *values[SETTINGS]; /* as typed; NULL leaves the variable as it is */
    gboolean jit_agents;
    char **allocators;
    GOptionEntry entries[SETTINGS + 3];
};

/* The options that fill in `settings`, for a struct usage, less those whose bits are set. The bit after the last
 * setting's is --jit-agents. */
const GOptionEntry *launch_settings_entries(struct launch_settings *settings, unsigned left_out);
void launch_settings_deinit(struct launch_settings *settings);
typedef struct launch_settings LaunchSettings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchSettings, launch_settings_deinit)

/* The option's value, else the variable's, else NULL. */
const char *launch_settings_get(const struct launch_settings *settings, enum launch_setting setting);

/* How often to sample for the wall event; 0 if that is off. */
int64_t launch_settings_wall_hertz(const struct launch_settings *settings);

/* `events` is a list such as "+cpu,+leaks". */
void launch_settings_add_events(struct launch_settings *settings, const char *events);

/* Turns --for into events, and checks the whole. */
bool launch_settings_settle(struct launch_settings *settings, GError **error);

/* NAME=VALUE for each setting that has one. */
GPtrArray *launch_settings_variables(const struct launch_settings *settings);

/* The path of libprof.so. */
char *launch_settings_find_library(GError **error);

/* This process's environment, with the settings and libprof.so added. */
char **launch_settings_environment(const struct launch_settings *settings, const char *run_id, GError **error);
