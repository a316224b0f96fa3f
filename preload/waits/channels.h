/* A channel is a pipe, a socket, a locked file, an object in shared memory or a signal: something through which one
 * thread wakes another without wakers.h seeing it. Both ends work out the same number for it, and the analyzer matches
 * the numbers. The caller holds the thread's gate.
 *
 * Asking the kernel what a descriptor is costs more than a brief call, so answers are cached for a while and the
 * questions are rate-limited. The rows therefore cover only some of the calls. */
#pragma once

#include "preload/state/thread.h"

/* For an address that processes share. Those that map it elsewhere get other numbers. */
uint32_t channels_of_address(const void *address);

/* The row for one use, which it counts; or NULL. `kind` is WAIT_NONE for a thread that wakes the other end. */
struct channels_row *channels_use(struct thread *thread, uint32_t stack, uint32_t kind, uint32_t channel);

/* The thread's current wait is on `waiting.descriptor`: fills in its channel and row. */
void channels_begin(struct thread *thread, uint32_t kind, uint64_t now_ns);

/* The two ends of a socketpair cannot tell each other's identity later. */
void channels_note_pair(const int descriptors[2]);
