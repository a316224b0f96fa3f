/* Downloads from the servers in DEBUGINFOD_URLS. libdebuginfod is loaded only when that is set: with libcurl and
 * its TLS libraries it would slow every start. */
#pragma once

struct debuginfod;

enum debuginfod_part { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_EXECUTABLE };

/* The path of the file in the client's cache, for the caller to free; or NULL. `*server` starts as NULL. */
char *debuginfod_fetch(struct debuginfod **server, enum debuginfod_part part, const char *build_id);

void debuginfod_destroy(struct debuginfod *server);
