#include "preload/record/descriptors.h"

#include "common/sys.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    FIRST_ASK = 8,     /* sooner would cost a short connection more than it saves */
    STACK_STRIDE = 157 /* keeps the runs of descriptors of neighbouring stacks apart */
};

/* A file waits for its disk whatever the flag says. */
static bool is_nonblocking(int fd) {
    struct stat status = {0};
    long flags = SYS(fcntl, fd, F_GETFL);
    return flags >= 0 && flags & O_NONBLOCK && SYS(fstat, fd, &status) == 0 &&
           (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode));
}

bool descriptors_rule_out_wait(struct descriptors *descriptors, uint32_t stack, int fd, uint64_t call_ns) {
    struct descriptor_use *use = &descriptors->uses[((uint32_t)fd + stack * STACK_STRIDE) % DESCRIPTOR_SLOTS];
    if (use->stack != stack || use->fd != fd)
        *use = (struct descriptor_use){.stack = stack, .fd = fd};
    if (use->calls++ % DESCRIPTOR_ASK_PERIOD == FIRST_ASK)
        use->is_nonblocking = is_nonblocking(fd);
    return use->is_nonblocking && call_ns < DESCRIPTOR_BRIEF_NS;
}
