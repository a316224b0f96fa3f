/* What the kernel and the allocator say of the process as it ends, for the analyzer to hold against our record. */
#pragma once

/* Asks glibc's allocator, which takes about as long as a fork. Not under the slow-path lock. */
void usage_ask_allocator(void);

/* Needs the slow-path lock. */
void usage_ask_kernel(void);
