/* Turns the run's LIBPROF_OUTPUT into the path of one process's profile. */
#pragma once

#include "common/text.h"

/* Adds the path of this process's profile, and returns its enum ledger_naming. */
unsigned output_name_add(struct text *path, const char *program, int pid, const char *host_name);
