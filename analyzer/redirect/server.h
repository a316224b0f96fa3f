/* Answers the processes of a run, each of which asks for the plans of its modules as it starts. They reach a file and a
 * pipe of this process's through /proc, so nothing is left behind when it is killed. */
#pragma once

#include "analyzer/redirect/allocators.h"

struct plan_server;

/* NULL where the library redirects no code. A request raises SIGIO, so block that before a process starts. */
struct plan_server *plan_server_create(const char *run_id, const struct symbols_options *options, GArray *pools);

/* Warns of the pools that were not found. */
void plan_server_destroy(struct plan_server *server);

/* The value of PLAN_VARIABLE. */
const char *plan_server_variable(const struct plan_server *server);

/* Answers the requests that have come. */
void plan_server_answer(struct plan_server *server);

/* Tells every process that no more plans will come. It does not allocate. */
void plan_server_give_up(struct plan_server *server);
