/* Which of a thread's calls are on non-blocking sockets and pipes. Those cannot wait, so an event loop need not pay for
 * a system call after each to learn whether it did.
 *
 * No wrapper sees every way to close a descriptor or change its flags. So an answer holds for one stack and descriptor,
 * for brief calls only, and is asked for again and again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { DESCRIPTOR_SLOTS = 512, DESCRIPTOR_BRIEF_NS = 50000, DESCRIPTOR_ASK_PERIOD = 64 };

/* All zeros is an empty table. */
struct descriptors {
    struct descriptor_use {
        uint32_t stack;
        int fd;
        uint8_t calls;
        bool is_nonblocking;
    } uses[DESCRIPTOR_SLOTS];
};

/* Whether a call that has just ended cannot have waited. */
bool descriptors_rule_out_wait(struct descriptors *descriptors, uint32_t stack, int fd, uint64_t call_ns);
