/* Two pieces of x86-64 code by which a thread that the analyzer has stopped goes on by itself, so that the analyzer may
 * be killed at any moment. The library has a copy with unwind tables. Until the library is loaded, the analyzer puts
 * its own copy into the process. */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

/* The first is where a function that the analyzer has called returns to. It puts the result in rdi and makes a system
 * call, which ends at `stubs_returned`. If the analyzer is not there to see that, rt_sigreturn follows. */
extern const char stubs_start[], stubs_returned[];

/* The second finishes a system call that a stop has cut short, as the frame at the stack pointer says. It polls the
 * descriptor, makes the calls that are left, and returns the sum to the program. A thread enters it at one of these two
 * labels, each of which follows a system call that the kernel is told to restart. */
extern const char stubs_polled[], stubs_called[], stubs_end[];

enum { STUBS_RED_ZONE_BYTES = 128, STUBS_MOST_CALLS = 2 };

struct stubs_call {
    uint64_t number, arguments[6];
    int64_t whole; /* the result after which the next call is made */
};

struct stubs_frame {
    uint64_t arguments[6], pc; /* of the program's own call */
    int64_t done;              /* the sum so far; an error is returned only while it is 0 */
    uint64_t call;             /* the address of the one that is being made */
    int64_t timed_out;         /* the result if the poll times out */
    struct pollfd descriptor;
    uint32_t broken; /* if the poll returns all these events, a call is made only to read bytes that are queued */
    uint32_t queued_bytes;
    uint64_t number, deadline_ns; /* of the program's own call, for the next stop */
    struct timespec timeout;
    struct stubs_call calls[STUBS_MOST_CALLS];

    /* What the calls' arguments point to. */
    struct iovec part;
    union {
        struct msghdr messages[STUBS_MOST_CALLS];
        uint64_t ring_wait[3]; /* struct io_uring_getevents_arg */
    };
};
