#include "preload/sys/signal_stack.h"

#include "common/sys.h"
#include "preload/sys/slow_path.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    STACK_BYTES = 192 << 10, /* the host's handlers may run here too */
    GUARD_BYTES = 64 << 10,
    FRAME_ALIGNMENT = 64,
    SLOT_BYTES = GUARD_BYTES + STACK_BYTES,
    GUARD_INSTALL = 102, /* madvise's, from Linux 6.13 on */
    MOST_SPLITTING_GUARDS = 64,
};

#define KERNEL_SS_AUTODISARM (1U << 31)

/* Not in the arena: a forked child may be running on it. */
static THREAD_LOCAL struct {
    struct range ours;
    stack_t hosts;
} stacks;

/* All of them lie in one mapping, so that the host can have as many threads as it could alone. Under the slow-path
 * lock. */
static struct {
    struct range region;
    uintptr_t spare; /* the end of a stack that is not in use, whose last word leads to the next */
    unsigned splitting_guards;
} pool;

static bool is_lent;
static THREAD_LOCAL const sigset_t *wait_mask;

void signal_stack_lend(void) {
    is_lent = true;
}

static stack_t ours_for_kernel(void) {
    return (stack_t){.ss_sp = (void *)stacks.ours.start,
                     .ss_flags = stacks.ours.start ? 0 : SS_DISABLE,
                     .ss_size = stacks.ours.end - stacks.ours.start};
}

/* The kernel lets no thread change the stack that it is on, so these two go through slow_path_run. */
static void put_ours(void *unused) {
    (void)unused;
    stack_t ours = ours_for_kernel();
    stack_t old = {0};
    if (SYS(sigaltstack, &ours, &old) == 0 && old.ss_sp != ours.ss_sp)
        stacks.hosts = old;
}

static void put_hosts(void *unused) {
    (void)unused;
    stack_t current = {0};
    /* The host may have set another by an inline system call. */
    if (SYS(sigaltstack, NULL, &current) == 0 && (uintptr_t)current.ss_sp == stacks.ours.start)
        SYS(sigaltstack, &stacks.hosts, NULL);
}

/* Returns the end of the stack, or 0. */
static uintptr_t add_stack(void) {
    if (!pool.region.end || !arena_extend(pool.region.end, SLOT_BYTES)) {
        long start = arena_map_apart(SLOT_BYTES, ARENA_MAP_FLAGS, -1);
        if (start < 0)
            return 0;
        SYS(madvise, start, SLOT_BYTES, MADV_NOHUGEPAGE);
        pool.region = (struct range){(uintptr_t)start, (uintptr_t)start};
    }
    if (SYS(madvise, pool.region.end, GUARD_BYTES, GUARD_INSTALL) < 0 &&
        pool.splitting_guards++ < MOST_SPLITTING_GUARDS)
        SYS(mprotect, pool.region.end, GUARD_BYTES, PROT_NONE);
    return pool.region.end += SLOT_BYTES;
}

void signal_stack_begin(void) {
    SLOW_PATH_SCOPE();
    uintptr_t end = stacks.ours.start ? 0 : pool.spare ?: add_stack();
    if (!end)
        return;
    pool.spare = ((const uintptr_t *)end)[-1];
    stacks.ours = (struct range){end - STACK_BYTES, end};
    stacks.hosts = (stack_t){.ss_flags = SS_DISABLE};
    slow_path_run(put_ours, NULL);
}

void signal_stack_end(void) {
    if (!stacks.ours.start)
        return;
    SLOW_PATH_SCOPE();
    slow_path_run(put_hosts, NULL);
    SYS(madvise, stacks.ours.start, STACK_BYTES, MADV_DONTNEED);
    ((uintptr_t *)stacks.ours.end)[-1] = pool.spare;
    STORE(pool.spare, stacks.ours.end);
    stacks.ours = (struct range){0};
}

struct range signal_stack_region(void) {
    return pool.region;
}

/* Not inline, for the same reason as take_back. */
OUT_OF_LINE const sigset_t *signal_stack_exchange_wait_mask(const sigset_t *mask) {
    const sigset_t *old = wait_mask;
    wait_mask = mask;
    return old;
}

struct range signal_stack_range(void) {
    return stacks.ours;
}

/* The host's is put back for the call, so that the kernel itself checks the arguments and gives the answer. */
int signal_stack_exchange(const stack_t *wanted, stack_t *old) {
    if (!stacks.ours.start)
        return (int)SYS(sigaltstack, wanted, old);
    SLOW_PATH_SCOPE();
    slow_path_run(put_hosts, NULL);
    int error = (int)SYS(sigaltstack, wanted, old);
    slow_path_run(put_ours, NULL);
    return error;
}

static struct range hosts_range(void) {
    uintptr_t start = (uintptr_t)stacks.hosts.ss_sp;
    return stacks.hosts.ss_flags & SS_DISABLE ? (struct range){0} : (struct range){start, start + stacks.hosts.ss_size};
}

bool signal_stack_is_on_hosts(void) {
    struct range hosts = hosts_range();
    return stacks.ours.start && range_contains(&hosts, (uintptr_t)__builtin_frame_address(0));
}

/* Where the kernel would have put the frame, as the room that there is. Empty if the handler is to stay on our stack.
 */
static struct range room_for(const struct kernel_action *action, uintptr_t sp) {
    struct range hosts = hosts_range();
    if (range_contains(&hosts, sp))
        return (struct range){hosts.start, MAX(sp - CPU_RED_ZONE_BYTES, hosts.start)};
    if (action->flags & SA_ONSTACK && hosts.end)
        return hosts;
    return action->flags & SA_ONSTACK && is_lent ? (struct range){0} : (struct range){0, sp - CPU_RED_ZONE_BYTES};
}

static void set_mask(uint64_t mask) {
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

static bool disarms(void) {
    return (unsigned)stacks.hosts.ss_flags & KERNEL_SS_AUTODISARM;
}

static bool show_hosts(ucontext_t *context) {
    if (!stacks.ours.start || (uintptr_t)context->uc_stack.ss_sp != stacks.ours.start)
        return false;
    context->uc_stack = stacks.hosts;
    if (disarms())
        stacks.hosts = (stack_t){.ss_flags = SS_DISABLE};
    return true;
}

/* The return from a signal sets the alternate stack that the context names, unless the thread is on its present one.
 * Not inline, since a handler that switches fibers may return on another thread. */
static OUT_OF_LINE void take_back(ucontext_t *context) {
    if (!stacks.ours.start)
        return;
    if (!signal_stack_is_on_hosts() || disarms())
        stacks.hosts = context->uc_stack;
    context->uc_stack = ours_for_kernel();
}

/* The handler may never return to the wait. */
static void call(kernel_handler *handler, int number, siginfo_t *info, ucontext_t *context) {
    const sigset_t *mask = signal_stack_exchange_wait_mask(NULL);
    handler(number, info, context);
    signal_stack_exchange_wait_mask(mask);
}

/* What was blocked when the signal came. After sigsuspend or its like, the context has the mask from before that. */
static uint64_t interrupted_mask(const ucontext_t *context) {
    bool was_waiting = wait_mask && cpu_call_result(context) == -EINTR && arena_is_readable((uintptr_t)wait_mask);
    return (was_waiting ? wait_mask : &context->uc_sigmask)->__val[0];
}

void signal_stack_run_here(int number, siginfo_t *info, ucontext_t *context, kernel_handler *handler) {
    bool is_shown = context && show_hosts(context);
    call(handler, number, info, context);
    if (is_shown)
        take_back(context);
}

static void run_moved(int number, siginfo_t *info, ucontext_t *context, kernel_handler *handler, uint64_t mask) {
    show_hosts(context);
    set_mask(mask);
    call(handler, number, info, context);
    take_back(context);
}

void signal_stack_pass_on(const struct caller *caller, const struct kernel_action *action, int number, siginfo_t *info,
                          ucontext_t *context) {
    if (caller->sp + CPU_SIGNAL_CONTEXT_OFFSET != (uintptr_t)context) { /* not from the kernel, but another handler */
        action->handler(number, info, context);
        return;
    }
    uint64_t mask = interrupted_mask(context) | action->mask;
    mask |= action->flags & SA_NODEFER ? 0 : UINT64_C(1) << (number - 1);
    uintptr_t sp = cpu_registers_of(context).sp;
    uintptr_t frame = caller->sp - CPU_RETURN_ADDRESS_BYTES;
    size_t frame_bytes = stacks.ours.end - frame;
    bool is_movable = range_contains(&stacks.ours, frame) && !range_contains(&stacks.ours, sp);
    struct range room = is_movable ? room_for(action, sp) : (struct range){0};
    if (room.end - room.start < frame_bytes + FRAME_ALIGNMENT) {
        set_mask(mask);
        call(action->handler, number, info, context);
        return;
    }
    uintptr_t shift = room.end / FRAME_ALIGNMENT * FRAME_ALIGNMENT - stacks.ours.end;
    memcpy((void *)(frame + shift), (const void *)frame, frame_bytes);
    ucontext_t *moved = (ucontext_t *)((uintptr_t)context + shift);
    cpu_move_context(moved, shift);
    cpu_enter_handler(number, (siginfo_t *)((uintptr_t)info + shift), moved, action->handler, mask, run_moved,
                      caller->return_address, cpu_registers_of(moved).fp);
}
