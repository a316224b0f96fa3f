/* Samples each thread on its own CPU clock. The timers raise the signal of life/sample_signal.h. */
#pragma once

#include "preload/state/thread.h"

#include <signal.h>

void cpu_sampler_take(const siginfo_t *info, const ucontext_t *context);

/* For the calling thread. These need the slow-path lock. */
void cpu_sampler_start(struct thread *thread, struct range stack);
void cpu_sampler_stop(struct thread *thread);
