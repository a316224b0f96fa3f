/* Makes the requests that need every thread stopped. */
#pragma once

#include "analyzer/attach/library.h"

/* Stops the threads beside the borrowed one, and lets those that the library marks move on until it agrees. Returns the
 * library's answer, which is ATTACH_BUSY if that took too long, or if the borrowed thread itself must move. */
long world_request(struct borrowed *borrowed, enum attach_step step);
