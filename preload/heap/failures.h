/* Counts the requests for memory that were refused. The caller holds the thread's gate. These keep errno.
 *
 * Runtimes probe with mmap, and fall back on less or on another kind. So a mapping's row also says whether the request
 * was tentative, and whether the thread tried again. The analyzer decides from those what is worth reporting. */
#pragma once

#include "preload/state/thread.h"

/* The row, or NULL if there is no room. */
struct failures_row *failures_add(struct thread *thread, const struct caller *caller, size_t bytes);

void failures_add_mapping(struct thread *thread, const struct caller *caller, size_t bytes, bool is_tentative);

/* For a request for a mapping, whatever comes of it. */
void failures_note_attempt(struct thread *thread, const struct caller *caller);
