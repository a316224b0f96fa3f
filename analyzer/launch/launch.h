/* Runs a command under libprof.so and gathers its profiles: the first half of `run`, and of `check -- COMMAND`. */
#pragma once

#include "analyzer/launch/orphans.h"
#include "analyzer/launch/settings.h"
#include "analyzer/symbols/symbols.h"

enum { LAUNCH_FAILED = 125, LAUNCH_CANNOT_EXECUTE = 126, LAUNCH_NOT_FOUND = 127 };

/* All zero is the start. */
struct launch {
    struct symbols_options symbols; /* for the caller to set: where allocators' symbols may be */
    char *run_id;                   /* for the caller to set, if it needs to know it first */
    struct orphans *orphans;        /* for the caller to set, if it wants them waited for */
    int failure;                    /* one of the above, when launch_run fails */
    int wait_status;                /* as waitpid gives it */
    char *obstacle;  /* why the command itself could not be profiled, or NULL. It has been printed as a warning. */
    char **profiles; /* the run's files, those of killed processes too; ends in NULL, and may be empty */
    GArray *running; /* the pids, as int, of the run's processes that have not ended */
};

/* Returns once the command has ended, however it did. Meanwhile signals go to it, so Ctrl-C ends it and not the
 * caller. Fails only if the command was not started. */
bool launch_run(struct launch *launch, const struct launch_settings *settings, char **command, GError **error);

char *launch_make_run_id(void);

void launch_deinit(struct launch *launch);
typedef struct launch Launch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_deinit)
