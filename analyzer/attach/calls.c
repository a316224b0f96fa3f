#include "analyzer/attach/calls.h"

#include "analyzer/attach/descriptor.h"
#include "common/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

enum { MOST_TRANSFER_BYTES = 0x7ffff000, MILLISECOND_NS = 1000000, NO_EVENTS_ARE_ALL = 1 << 16, NONE = -1 };
enum { RING_WAITS = 1, RING_HAS_ARGUMENT = 8, RING_UNUSUAL_TIME = 32 | 64 };

/* How the arguments say what is to be transferred. */
enum shape { NO_COUNT, BUFFER, PARTS, MESSAGE, MESSAGES, BETWEEN_FILES, RANDOM };

/* The numbers are those of arguments. */
static const struct transfer {
    long number;
    short events;
    enum shape shape;
    int fd_at, size_at, flags_at;
} transfers[] = {
    {SYS_read, POLLIN, BUFFER, 0, 2, NONE},           {SYS_pread64, POLLIN, BUFFER, 0, 2, NONE},
    {SYS_recvfrom, POLLIN, BUFFER, 0, 2, 3},          {SYS_readv, POLLIN, PARTS, 0, 2, NONE},
    {SYS_preadv, POLLIN, PARTS, 0, 2, NONE},          {SYS_preadv2, POLLIN, PARTS, 0, 2, NONE},
    {SYS_recvmsg, POLLIN, MESSAGE, 0, NONE, 2},       {SYS_recvmmsg, POLLIN, MESSAGES, 0, 2, 3},
    {SYS_accept, POLLIN, NO_COUNT, 0, NONE, NONE},    {SYS_accept4, POLLIN, NO_COUNT, 0, NONE, NONE},
    {SYS_getrandom, POLLIN, RANDOM, NONE, 1, NONE},   {SYS_write, POLLOUT, BUFFER, 0, 2, NONE},
    {SYS_pwrite64, POLLOUT, BUFFER, 0, 2, NONE},      {SYS_sendto, POLLOUT, BUFFER, 0, 2, 3},
    {SYS_writev, POLLOUT, PARTS, 0, 2, NONE},         {SYS_pwritev2, POLLOUT, PARTS, 0, 2, NONE},
    {SYS_sendmsg, POLLOUT, MESSAGE, 0, NONE, 2},      {SYS_sendmmsg, POLLOUT, MESSAGES, 0, 2, 3},
    {SYS_connect, POLLOUT, NO_COUNT, 0, NONE, NONE},  {SYS_sendfile, POLLOUT, BETWEEN_FILES, 0, 3, NONE},
    {SYS_splice, POLLOUT, BETWEEN_FILES, 2, 4, NONE}, {SYS_copy_file_range, POLLOUT, BETWEEN_FILES, 2, 4, NONE},
};

enum unit { MILLISECONDS, TIMESPEC, RING_ARGUMENT };

static const struct timed {
    long number;
    int timeout_at;
    enum unit unit;
} timed_calls[] = {
    {SYS_epoll_wait, 3, MILLISECONDS}, {SYS_epoll_pwait, 3, MILLISECONDS},     {SYS_epoll_pwait2, 3, TIMESPEC},
    {SYS_semtimedop, 3, TIMESPEC},     {SYS_rt_sigtimedwait, 2, TIMESPEC},     {SYS_io_getevents, 4, TIMESPEC},
    {SYS_io_pgetevents, 4, TIMESPEC},  {SYS_io_uring_enter, 4, RING_ARGUMENT},
};

static const struct transfer *find_transfer(long number) {
    for (size_t i = 0; i < G_N_ELEMENTS(transfers); i++)
        if (transfers[i].number == number)
            return &transfers[i];
    return NULL;
}

static const struct timed *find_timed(long number) {
    for (size_t i = 0; i < G_N_ELEMENTS(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

bool calls_may_be_timed(long number) {
    return find_timed(number) || find_transfer(number);
}

/* io_uring_enter keeps quiet about it if some of the completions have come. */
bool calls_is_interrupted(const struct remote_call *call, long result) {
    if (call->number == SYS_io_uring_enter && !result)
        return !(unsigned)call->arguments[1] && (unsigned)call->arguments[2] > 1 && call->arguments[3] & RING_WAITS;
    return result == -EINTR && call->number != SYS_close;
}

enum restart calls_restart_of(const struct remote_call *call) {
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    switch (call->number) {
    case SYS_restart_syscall:
        return RESTART_WITH_TIME_LEFT;
    case SYS_futex:
        return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? RESTART_BY_HANDLER_S_FLAG : RESTART_ALWAYS;
    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYS_execve:
        return RESTART_ALWAYS;
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_clock_nanosleep:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_semop:
        return RESTART_UNLESS_HANDLED;
    default:
        return find_timed(call->number) ? RESTART_UNLESS_HANDLED : RESTART_BY_HANDLER_S_FLAG;
    }
}

static uint64_t flags_of(const struct transfer *transfer, const struct remote_call *call) {
    return transfer->flags_at == NONE ? 0 : call->arguments[transfer->flags_at];
}

static struct descriptor inspect(const struct target *target, int tid, const struct transfer *transfer,
                                 const struct remote_call *call) {
    if (transfer->fd_at == NONE)
        return (struct descriptor){.kind = DESCRIPTOR_MEMORY};
    return descriptor_inspect(target, tid, (int)call->arguments[transfer->fd_at], transfer->events == POLLIN);
}

/* Whether the kernel would have gone on until all was transferred. */
static bool waits_for_all(const struct transfer *transfer, const struct descriptor *descriptor, uint64_t flags) {
    bool may_block = descriptor->may_block && !(flags & MSG_DONTWAIT);
    if (transfer->shape == BETWEEN_FILES)
        return descriptor->kind != DESCRIPTOR_PIPE && (may_block || descriptor->kind != DESCRIPTOR_SOCKET);
    if (descriptor->kind == DESCRIPTOR_MEMORY || transfer->shape == NO_COUNT)
        return descriptor->kind == DESCRIPTOR_MEMORY;
    if (transfer->shape == MESSAGES)
        return may_block && !(flags & MSG_WAITFORONE);
    return may_block && (transfer->events == POLLOUT || (descriptor->is_stream && flags & MSG_WAITALL));
}

bool calls_are_fragile(const struct target *target, int tid, const struct remote_call *call) {
    const struct transfer *transfer = find_transfer(call->number);
    struct msghdr message = {0};
    switch (call->number) {
    case SYS_close: /* of a socket that lingers */
        return true;
    case SYS_recvmsg: /* the room for control messages is forgotten once the call has returned */
        target_read(target, call->arguments[1], &message, sizeof(message));
        if (call->arguments[2] & MSG_WAITALL && message.msg_control)
            return true;
        break;
    case SYS_splice:
        if (descriptor_inspect(target, tid, (int)call->arguments[0], true).timeout_ns)
            return true;
        break;
    default:
        break;
    }
    if (!transfer)
        return false;
    /* A closed descriptor cannot be gone back to. Polling a Unix socket does not tell when a send would go on. */
    struct descriptor descriptor = inspect(target, tid, transfer, call);
    if (transfer->shape == MESSAGES && waits_for_all(transfer, &descriptor, flags_of(transfer, call)) &&
        (descriptor.is_stream || !descriptor.is_known))
        return true;
    return descriptor.kind == DESCRIPTOR_CLOSED || (descriptor.has_low_water && transfer->shape != NO_COUNT) ||
           (descriptor.is_unix && descriptor.timeout_ns && transfer->events == POLLOUT);
}

static uint64_t address_of(const struct rest *rest, const void *field) {
    return rest->address + (uint64_t)((const char *)field - (const char *)&rest->frame);
}

static bool plan_timed(const struct target *target, const struct timed *timed, struct rest *rest) {
    struct stubs_frame *frame = &rest->frame;
    uint64_t *arguments = frame->calls->arguments, *timeout = &arguments[timed->timeout_at];
    struct timespec time = {0};
    if (timed->unit == RING_ARGUMENT) {
        /* It returns what it has submitted, however its wait ends. */
        if (!(arguments[3] & RING_WAITS) || !(unsigned)arguments[2] || frame->done != (unsigned)arguments[1])
            return false;
        arguments[1] = 0;
        if ((arguments[3] & (RING_HAS_ARGUMENT | RING_UNUSUAL_TIME)) != RING_HAS_ARGUMENT ||
            !target_read(target, *timeout, frame->ring_wait, sizeof(frame->ring_wait)))
            return frame->done;
        *timeout = address_of(rest, frame->ring_wait);
        timeout = &frame->ring_wait[2];
    } else if (frame->done) {
        if ((timed->number != SYS_io_getevents && timed->number != SYS_io_pgetevents) ||
            frame->done >= (long)arguments[1])
            return false;
        arguments[1] -= (uint64_t)frame->done;
        arguments[2] -= (uint64_t)frame->done;
        arguments[3] += (uint64_t)frame->done * sizeof(struct io_event);
    }
    if (timed->unit == MILLISECONDS) {
        rest->milliseconds_at = timed->timeout_at;
        rest->timeout_ns = (uint64_t)MAX((int)*timeout, 0) * MILLISECOND_NS;
    } else if (target_read(target, *timeout, &time, sizeof(time)) && time.tv_sec < INT32_MAX) {
        rest->timeout_ns = (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
        *timeout = address_of(rest, &frame->timeout);
    }
    return rest->timeout_ns || frame->done;
}

/* The first call transfers the rest of the part that was cut, and the second the parts after it. */
static bool skip_parts(const struct target *target, bool has_message, struct rest *rest) {
    struct stubs_frame *frame = &rest->frame;
    struct stubs_call *calls = frame->calls;
    struct iovec parts[IOV_MAX];
    struct msghdr whole = {.msg_iov = (void *)frame->arguments[1], .msg_iovlen = frame->arguments[2]};
    if ((has_message && !target_read(target, frame->arguments[1], &whole, sizeof(whole))) ||
        whole.msg_iovlen > IOV_MAX ||
        !target_read(target, (uint64_t)whole.msg_iov, parts, whole.msg_iovlen * sizeof(*parts)))
        return false;
    size_t at = 0, done = (size_t)frame->done;
    while (at < whole.msg_iovlen && done >= parts[at].iov_len)
        done -= parts[at++].iov_len;
    if (at == whole.msg_iovlen)
        return false;
    frame->part = (struct iovec){(char *)parts[at].iov_base + done, parts[at].iov_len - done};
    frame->messages[0] = (struct msghdr){.msg_iov = (void *)address_of(rest, &frame->part), .msg_iovlen = 1};
    frame->messages[1] = (struct msghdr){.msg_iov = whole.msg_iov + at + 1, .msg_iovlen = whole.msg_iovlen - at - 1};
    calls[1] = calls[0];
    calls[0].whole = frame->messages[1].msg_iovlen ? (int64_t)frame->part.iov_len : NONE;
    for (size_t i = 0; i < STUBS_MOST_CALLS; i++) {
        bool takes_message = calls[i].number == SYS_sendmsg || calls[i].number == SYS_recvmsg;
        const struct msghdr *message = &frame->messages[i];
        calls[i].arguments[1] = takes_message ? address_of(rest, message) : (uint64_t)message->msg_iov;
        calls[i].arguments[2] = takes_message ? calls[i].arguments[2] : message->msg_iovlen;
    }
    return true;
}

/* A send that has got some way raises no SIGPIPE, and so its rest must not. */
static void send_quietly(const struct transfer *transfer, uint64_t flags, struct stubs_call *call) {
    if (transfer->shape == BUFFER)
        *call = (struct stubs_call){
            SYS_sendto, {call->arguments[0], call->arguments[1], call->arguments[2], flags | MSG_NOSIGNAL}, NONE};
    else if (transfer->shape == PARTS || transfer->shape == MESSAGE)
        *call = (struct stubs_call){SYS_sendmsg, {call->arguments[0], 0, flags | MSG_NOSIGNAL}, NONE};
}

/* Takes what has been transferred out of the call. False if nothing is left. */
static bool skip_done(const struct target *target, const struct transfer *transfer, struct rest *rest) {
    uint64_t *arguments = rest->frame.calls->arguments, done = (uint64_t)rest->frame.done;
    if (transfer->shape == PARTS || transfer->shape == MESSAGE)
        return done < MOST_TRANSFER_BYTES && skip_parts(target, transfer->shape == MESSAGE, rest);
    bool is_batch = transfer->shape == MESSAGES;
    uint64_t size = is_batch
                        ? MIN((unsigned)arguments[transfer->size_at], transfer->events == POLLOUT ? IOV_MAX : INT_MAX)
                        : MIN(arguments[transfer->size_at], (uint64_t)MOST_TRANSFER_BYTES);
    arguments[transfer->size_at] = size - done;
    if (transfer->shape != BETWEEN_FILES)
        arguments[transfer->size_at - 1] += done * (is_batch ? sizeof(struct mmsghdr) : 1);
    if (transfer->number == SYS_splice) /* it ends once it has emptied its pipe */
        arguments[5] |= SPLICE_F_NONBLOCK;
    return done < size;
}

/* The poll keeps the socket's timeout, and ends on a signal as the call would have. It also leaves the error of a
 * broken connection to the program's next call. */
static bool plan_transfer(const struct target *target, int tid, const struct transfer *transfer,
                          const struct remote_call *call, struct rest *rest) {
    struct stubs_frame *frame = &rest->frame;
    struct descriptor descriptor = inspect(target, tid, transfer, call);
    uint64_t flags = flags_of(transfer, call);
    rest->timeout_ns = descriptor.timeout_ns;
    if (frame->done &&
        (!waits_for_all(transfer, &descriptor, flags) || (transfer->shape == MESSAGES && descriptor.is_stream)))
        return false;
    if (frame->done && descriptor.kind == DESCRIPTOR_SOCKET && transfer->events == POLLOUT)
        send_quietly(transfer, flags, frame->calls);
    if (frame->done && flags & MSG_PEEK)
        frame->done = 0;
    else if (frame->done ? !skip_done(target, transfer, rest) : !rest->timeout_ns)
        return false;
    if (frame->done && call->number == SYS_recvmmsg) /* it leaves the interruption to the next call */
        descriptor_clear_error(target, (int)call->arguments[0]);
    if (descriptor.may_block && !(descriptor.is_unix && transfer->events == POLLOUT))
        frame->descriptor = (struct pollfd){(int)call->arguments[transfer->fd_at], transfer->events, 0};
    frame->timed_out = call->number == SYS_connect ? -EINPROGRESS : -EAGAIN;
    frame->broken = !frame->done || descriptor.kind != DESCRIPTOR_SOCKET || descriptor.is_unix ? NO_EVENTS_ARE_ALL
                    : transfer->events == POLLIN                                               ? POLLHUP | POLLERR
                                                                                               : POLLHUP;
    return true;
}

bool calls_plan_rest(const struct target *target, int tid, const struct remote_call *call, struct rest *rest) {
    const struct transfer *transfer = find_transfer(call->number);
    const struct timed *timed = find_timed(call->number);
    struct stubs_call *first = rest->frame.calls;
    *first = (struct stubs_call){(uint64_t)call->number, .whole = NONE};
    memcpy(first->arguments, call->arguments, sizeof(first->arguments));
    rest->frame.call = address_of(rest, first);
    return timed ? plan_timed(target, timed, rest) : transfer && plan_transfer(target, tid, transfer, call, rest);
}
