/* Finding a thread's slices, which are in order of thread and start. */
#pragma once

#include "analyzer/profile/profile.h"

int slice_compare(const void *left, const void *right);

/* The thread's last slice that began before that time, and the one before a slice; or NULL. */
const struct slice *slice_last_before(const struct thread *thread, int64_t time_ns);
const struct slice *slice_previous(const struct slice *slice);
