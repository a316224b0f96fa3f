/* What all processes of a run share: its id, its start and the folder in which it started.
 *
 * They pass it on in one variable, LIBPROF_RUN. `analyzer run` sets that to a bare id. */
#pragma once

#include "common/text.h"
#include "include/ledger.h"

#include <limits.h>

#define RUN_VARIABLE "LIBPROF_RUN"

struct run {
    char id[LEDGER_ID_BYTES];
    int first_pid;
    uint64_t start_ns;
    bool founded_here;                              /* by this process image, or one that it is a fork of */
    bool quiet;                                     /* the analyzer started it, and will say where the profile is */
    char output[PATH_MAX], ledger_folder[PATH_MAX]; /* absolute; the second may be empty */
};

extern struct run run;

/* Joins the run of the environment, or founds one, and reads the settings. Call it once, under the slow-path lock. */
void run_join(int pid, uint64_t now_ns);

/* Puts LIBPROF_RUN in the environment. Not from a wrapper, whose caller may be setenv. */
void run_announce(void);

void run_make_id(char id[LEDGER_ID_BYTES]);
