/* How much of the CPUs a thread may use. Free of malloc, stdio and locks; `pid` is 0 for the caller's own process. */
#pragma once

#include "common/ledger_view.h"

/* Sets the thread's `cpus`, if its time in the run queue is enough to ask why. */
void cpu_limits_read_thread(int pid, struct ledger_thread *thread);

/* Sets the header's quota, if any thread has its `cpus`. */
void cpu_limits_read_quota(const struct ledger_view *view, int pid);
