/* Finds and reads the files in which a process's JITs announced their code. */
#pragma once

#include "analyzer/symbols/jit_table.h"
#include "analyzer/symbols/locate.h"

/* The paths to try, best first. */
char **jit_files_candidates(const struct symbols_process *process, const struct locator *locator);

/* An array of struct jit_table, the jitdumps first. If a file was there but of no use, `problem` is set to a phrase
 * for the caller to free. */
GArray *jit_files_read(char **candidates, const char *sysroot, const struct symbols_process *process, char **problem);
