/* Samples each thread on its own CPU clock.
 *
 * The timers raise the signal that glibc keeps for cancellation. No program can handle, block or wait for that one, so
 * SIGPROF and the rest stay the host's. */
#pragma once

#include "preload/record/thread.h"

/* Installs the handler, in front of glibc's. Call it again after glibc may have installed its own. */
void cpu_sampler_install(void);

/* For the calling thread. These need the cold lock. */
void cpu_sampler_start(struct thread *thread);
void cpu_sampler_stop(struct thread *thread);
