/* The names under which the analyzer writes a ledger's profile. A process can write anything to its ledger, even after
 * it has given up the rights that the analyzer has, so the path in there is never used. */
#pragma once

#include "common/writer/output.h"

#include <glib.h>

/* `output` is a value of LIBPROF_OUTPUT, or NULL. `program` is the process's word, so a name that it is a part of
 * replaces no file. The caller sets `id`, and adds NAMING_FIRST_PROCESS. Returns false if the name leads out of the
 * output's folder, by a link. */
bool naming_init(struct output_name *name, const char *output, const char *program, int pid, uint64_t start_unix_ns);

/* The value of LIBPROF_OUTPUT that stands for just this path, for the caller to free. */
char *naming_escape(const char *path);

/* Absolute, with the links in the folders that exist followed, but not a link at the end: a profile would replace
 * that. The caller frees it. */
char *naming_resolve_folders(const char *path);
