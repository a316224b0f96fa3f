/* Puts findings and their evidence into English. Nothing here weighs a figure or decides what to report.
 * All texts are interned. */
#pragma once

#include "analyzer/findings/finding.h"

/* `view` is the one in which it was found. */
const char *wording_of_finding(struct view *view, const struct finding *finding);

/* "thread logger slept in rotate_log (log.c:31)" and the like; NULL if the wait's cause is not known. */
const char *wording_of_cause(struct view *view, const struct slice *slice, const struct cause *cause);

/* "212 MiB allocated in parse_row is kept by the global sessions, through blocks from table_grow and session_new" */
const char *wording_of_retention(const struct retention *retention);

/* "2.10 MiB is lost in 2,000 cycles of blocks that point to each other, allocated in ..." */
const char *wording_of_leak_cycle(struct view *view, const struct named_cycle *cycle);
