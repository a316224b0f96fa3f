/* The HTTP server. libmicrohttpd's thread takes requests in and refuses what it must; the calling thread answers the
 * rest in turn, since the model is for one thread. */
#pragma once

#include "analyzer/serve/access.h"
#include "analyzer/serve/fleet.h"

/* Returns on SIGTERM, SIGINT or SIGHUP, unless they are ignored; or when the fleet's one process has ended. */
bool server_run(struct access *access, struct fleet *fleet, GError **error);
