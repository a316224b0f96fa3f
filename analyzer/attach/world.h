/* Makes the requests that need every thread stopped. */
#pragma once

#include "analyzer/attach/library.h"

/* False if a thread is in a call that a stop would spoil. It does not touch the process. */
bool world_await_calm(struct target *target, GError **error);

/* Borrows a thread, stops the others, and lets those that are in the way move on until the library agrees. Returns its
 * answer, or ATTACH_FAILED with the error set.
 *
 * ATTACH_STATE first loads the library. The loader opens files, and no thread must find their numbers taken. */
long world_request(struct target *target, enum attach_step step, GError **error);
