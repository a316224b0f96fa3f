#include "preload/leaks/stop.h"

#include "common/files.h"
#include "common/private_fds.h"
#include "common/task.h"
#include "common/text.h"
#include "preload/state/host.h"
#include "preload/state/state.h"
#include "preload/sys/clock.h"
#include "preload/sys/cpu.h"
#include "preload/sys/map.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

enum { STOP_SIGNAL = __SIGRTMIN + 1, PATIENCE_SECONDS = 10, GRACE_SECONDS = 1, POLL_NS = 100000 };
enum { KERNEL_IO_WORKER = 0x10, STAT_FIELDS_BEFORE_FLAGS = 7 };

enum state {
    RUNNING,
    ASKED,
    ANSWERING,
    DECLINED, /* it was in the middle of a record */
    STOPPED,
    HELD,   /* stopped, and its system call was cut short */
    ABSENT, /* it has ended, or runs only in the kernel */
};

static WIPED struct {
    struct stopped *first;
    struct map by_tid;
    bool installed, saw_self, added;
    enum ledger_scan failure;
} stop;

static struct kernel_action glibc_action;
static THREAD_LOCAL bool awaiting_scan;

void stop_await_scan(void) {
    awaiting_scan = true;
    while (LOAD(process.scanning))
        SYS(futex, &process.scanning, FUTEX_WAIT_PRIVATE, 1);
    awaiting_scan = false;
}

bool stop_is_mid_record(uintptr_t pc) {
    return local.in_allocator || local.gate == THREAD_BUSY || (self_contains(pc) && !awaiting_scan);
}

static bool is_system_call(uintptr_t address) {
    return arena_is_readable(address) && arena_is_readable(address + CPU_SYSTEM_CALL_BYTES - 1) &&
           cpu_is_system_call(address);
}

static bool is_returning_from(const struct sleeping_call *call, const ucontext_t *context) {
    struct registers registers = cpu_registers_of(context);
    return call->pc == registers.pc && call->sp == registers.sp && cpu_has_call_arguments(context, call->arguments);
}

static bool is_short_transfer(const struct sleeping_call *call, long result) {
    if (call->number == SYS_writev || call->number == SYS_sendmsg)
        return result > 0;
    bool wants_all = call->number == SYS_write || call->number == SYS_sendto ||
                     (call->number == SYS_recvfrom && call->arguments[3] & MSG_WAITALL);
    return wants_all && result > 0 && (uintptr_t)result < call->arguments[2];
}

/* Whether a signal of the host's is about to be handled, which would have interrupted the call too. */
static bool is_host_signal_due(const ucontext_t *context) {
    uint64_t pending = 0, blocked;
    memcpy(&blocked, &context->uc_sigmask, sizeof(blocked));
    SYS(rt_sigpending, &pending, sizeof(pending));
    for (pending &= ~blocked; pending; pending &= pending - 1) {
        int number = __builtin_ctzll(pending) + 1;
        struct kernel_action action = {0};
        SYS(rt_sigaction, number, NULL, &action, sizeof(action.mask));
        if (number != LEDGER_SAMPLE_SIGNAL && number != STOP_SIGNAL && (uintptr_t)action.handler > (uintptr_t)SIG_IGN)
            return true;
    }
    return false;
}

static bool is_after_call(const ucontext_t *context) {
    return is_system_call(cpu_registers_of(context).pc - CPU_SYSTEM_CALL_BYTES);
}

/* The kernel does not restart poll, nanosleep and their like after a handler, so that is done here.
 * Returns false if the call was cut short and cannot be made again. */
static bool hide_interruption(const struct sleeping_call *call, ucontext_t *context) {
    long result = cpu_call_result(context);
    bool is_known = is_returning_from(call, context) && call->number != SYS_restart_syscall;
    if (result != -EINTR)
        return !is_known || !is_short_transfer(call, result);
    if (is_known)
        cpu_repeat_call(context, call->number, call->arguments);
    return is_known;
}

void stop_note_cut_call(const ucontext_t *context) {
    if (cpu_call_result(context) != -EINTR || !is_after_call(context))
        return;
    local.errno_before_cut = (uint8_t)errno;
    local.is_cut_short = !is_host_signal_due(context);
}

/* Returns whether the system call stays cut short. */
static bool stand_still(struct stopped *thread, ucontext_t *context) {
    uintptr_t pc = cpu_registers_of(context).pc;
    bool after_call = is_after_call(context);
    bool cut_short = after_call && !hide_interruption(&thread->call, context);
    uint32_t state = ASKED;
    if (!SWAP_IF(thread->state, state, ANSWERING))
        return false;
    thread->registers = cpu_registers_of(context);
    thread->saved = cpu_saved_in(context, after_call || is_system_call(pc));
    thread->handle = (uintptr_t)pthread_self();
    thread->stack = local.stack;
    thread->signal_stack = signal_stack_range();
    uint32_t answer = cut_short ? HELD : STOPPED;
    answer = stop_is_mid_record(pc) ? DECLINED : answer;
    state = ANSWERING;
    if (!SWAP_IF(thread->state, state, answer) || answer == DECLINED)
        return false;
    while (LOAD(thread->state) == answer)
        SYS(futex, &thread->state, FUTEX_WAIT_PRIVATE, answer);
    return cut_short;
}

static void handle(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_QUEUE || info->si_pid != process.pid) {
        signal_stack_pass_on(CALLER(NULL), &glibc_action, number, info, context);
        return;
    }
    /* The process ends first, unless its last flush depends on this thread. */
    if (stand_still(info->si_value.sival_ptr, context))
        SYS(nanosleep, (&(struct timespec){.tv_sec = GRACE_SECONDS}), NULL);
}

/* glibc has set its own handler, with the way back from it, before it started a thread. */
static bool install(void) {
    struct kernel_action action = {0};
    SYS(rt_sigaction, STOP_SIGNAL, NULL, &action, sizeof(action.mask));
    if (action.handler == handle || !(action.flags & SA_SIGINFO))
        return action.handler == handle;
    glibc_action = action;
    action.handler = handle;
    action.flags |= SA_RESTART | SA_ONSTACK;
    action.mask = UINT64_MAX;
    return SYS(rt_sigaction, STOP_SIGNAL, &action, NULL, sizeof(action.mask)) == 0;
}

static bool is_absent(int tid) {
    char line[256]; /* "tid (name) state ..." */
    long length = task_read_file(0, tid, "/stat", line, sizeof(line));
    const char *field = strrchr(line, ')');
    if (!field || !field[1])
        return length == -ENOENT || length == -ESRCH;
    if (field[2] == 'Z' || field[2] == 'X')
        return true;
    for (unsigned i = 0; i < STAT_FIELDS_BEFORE_FLAGS && field; i++)
        field = strchr(field + 1, ' ');
    return field++ && text_read_number(&field, 10) & KERNEL_IO_WORKER;
}

static struct sleeping_call read_call(int tid) {
    char line[256]; /* "NUMBER 0xARGUMENT... 0xSP 0xPC", or something shorter */
    struct sleeping_call call = {0};
    uintptr_t values[COUNT_OF(call.arguments) + 2];
    const char *cursor = line;
    task_read_file(0, tid, "/syscall", line, sizeof(line));
    call.number = text_read_number(&cursor, 10);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (strncmp(cursor, " 0x", 3) != 0)
            return call;
        cursor += 3;
        values[i] = text_read_number(&cursor, 16);
    }
    memcpy(call.arguments, values, sizeof(call.arguments));
    call.sp = values[COUNT_OF(call.arguments)];
    call.pc = values[COUNT_OF(call.arguments) + 1];
    return call;
}

static void ask(struct stopped *thread) {
    if (!(stop.installed = stop.installed || install())) {
        stop.failure = SCAN_THREADS;
        return;
    }
    siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};
    info.si_pid = process.pid;
    info.si_value.sival_ptr = thread;
    thread->call = read_call(thread->tid);
    STORE(thread->state, ASKED);
    long error = SYS(rt_tgsigqueueinfo, process.pid, thread->tid, STOP_SIGNAL, &info);
    if (error)
        STORE(thread->state, error == -ESRCH ? ABSENT : RUNNING);
}

static void note_task(const char *name, void *own_tid) {
    int tid = (int)text_read_number(&name, 10);
    stop.saw_self |= tid == *(const int *)own_tid;
    if (tid == *(const int *)own_tid || tid == SYS(gettid) || map_get(&stop.by_tid, (uint64_t)tid))
        return;
    struct stopped *thread = arena_allocate(sizeof(*thread));
    if (!thread || !map_put(&stop.by_tid, (uint64_t)tid, thread)) {
        stop.failure = SCAN_NO_MEMORY;
        return;
    }
    *thread = (struct stopped){.state = is_absent(tid) ? ABSENT : RUNNING, .tid = tid, .next = stop.first};
    stop.first = thread;
    stop.added = true;
}

static long note_tasks(void *own_tid) {
    long fd = SYS(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    files_list((int)fd, note_task, own_tid);
    return SYS(close, fd);
}

/* Returns whether there were new ones. */
static bool list_threads(void) {
    int own_tid = (int)SYS(gettid);
    stop.added = stop.saw_self = false;
    if (private_fds_insist(note_tasks, &own_tid) == PRIVATE_FDS_REFUSED)
        stop.failure = SCAN_SANDBOX;
    else if (!stop.saw_self) /* no /proc, or that of another pid namespace */
        stop.failure = SCAN_NO_PROC;
    return stop.added;
}

static void let_go(struct stopped *thread) {
    STORE(thread->state, RUNNING);
    SYS(futex, &thread->state, FUTEX_WAKE_PRIVATE, 1);
}

struct poll {
    bool unanswered, declined;
};

static struct poll poll_threads(void) {
    struct poll poll = {0};
    for (struct stopped *thread = stop.first; thread; thread = thread->next) {
        uint32_t state = LOAD(thread->state);
        if (state == ASKED && is_absent(thread->tid))
            STORE(thread->state, ABSENT);
        poll.unanswered |= state < DECLINED;
        poll.declined |= state == DECLINED;
        if (state == RUNNING || state == DECLINED)
            ask(thread);
    }
    return poll;
}

enum ledger_scan stop_others(void) {
    uint64_t start_ns = clock_now_ns();
    stop.failure = SCAN_DONE;
    if (*host.single_threaded) /* any other task is the kernel's or an emulator's */
        return SCAN_DONE;
    list_threads();
    for (unsigned refusals = 0; stop.failure == SCAN_DONE;) {
        struct poll poll = poll_threads();
        /* Until all have stopped, one may start another. */
        if (!poll.unanswered && !poll.declined && !list_threads())
            break;
        if (clock_now_ns() - start_ns > PATIENCE_SECONDS * SECOND_NS)
            return SCAN_THREADS;
        /* A thread that keeps declining may be waiting for a lock that a stopped one holds. */
        refusals += poll.declined;
        if (poll.declined && refusals >= 8 && !(refusals & (refusals - 1)))
            for (struct stopped *thread = stop.first; thread; thread = thread->next)
                if (LOAD(thread->state) == STOPPED)
                    let_go(thread);
        SYS(nanosleep, (&(struct timespec){.tv_nsec = POLL_NS}), NULL);
    }
    return stop.failure;
}

void stop_use_stopped(struct stopped *first) {
    stop.first = first;
}

const struct stopped *stop_next(const struct stopped *previous) {
    const struct stopped *thread = previous ? previous->next : stop.first;
    while (thread && thread->state == ABSENT)
        thread = thread->next;
    return thread;
}

void stop_release(void) {
    for (struct stopped *thread = stop.first; thread; thread = thread->next)
        let_go(thread);
    stop.first = NULL;
    map_clear(&stop.by_tid);
}
