/* Runs the command of `check -- COMMAND`, and keeps its profiles for as long as they are needed. */
#pragma once

#include "analyzer/input/input.h"
#include "analyzer/launch/settings.h"

/* The caller sets the first four; the rest starts as zero. */
struct recording {
    struct launch_settings *settings;
    const struct input_options *input;
    bool partial;         /* as in doubts.h */
    bool spares_stdout;   /* the command's output goes to stderr, since the report is to be parsed */
    char *scratch;        /* the folder of the profiles, when the user named none */
    GPtrArray *paths;     /* ends in NULL */
    char *journal_folder; /* or NULL */
    char *failure;        /* how the command failed, unless `partial` accepts that; or NULL */
};

/* Adds to the events that the user chose. */
void recording_add_event(struct recording *recording, const char *event);

/* Has each process keep a journal; see own_peak.h. */
bool recording_add_journals(struct recording *recording, GError **error);

/* Fails if the command cannot be run, or succeeds and is not recorded whole. */
bool recording_run(struct recording *recording, char **command, int times, GError **error);

void recording_deinit(struct recording *recording);
typedef struct recording Recording;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_deinit)
