/* What decides how a call on one of the target's descriptors blocks. */
#pragma once

#include "analyzer/attach/target.h"

enum descriptor_kind {
    DESCRIPTOR_CLOSED,
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_MEMORY,
    DESCRIPTOR_DEVICE
};

struct descriptor {
    enum descriptor_kind kind; /* DESCRIPTOR_MEMORY is /dev/zero, /dev/urandom and their like */
    bool may_block, is_stream, is_unix;
    bool is_known;       /* the kernel has told the next two, as it does from Linux 5.6 on */
    bool has_low_water;  /* a read waits for more than one byte, or for a terminal's timer */
    uint64_t timeout_ns; /* of a socket; 0 if it has none */
};

struct descriptor descriptor_inspect(const struct target *target, int tid, int fd, bool is_reading);

void descriptor_clear_error(const struct target *target, int fd);
