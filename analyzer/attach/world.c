#include "analyzer/attach/world.h"

#include "analyzer/attach/places.h"
#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

enum { PATIENCE_US = 500000, NUDGE_US = 50, ROUNDS_PER_GENERAL_NUDGE = 8, STACK_MARGIN_BYTES = 8 << 10 };

struct world {
    struct borrowed *borrowed;
    enum attach_step step;
    GArray *tracees; /* all but the borrowed one */
    bool is_stuck;   /* a thread would not stop */
};

static bool is_known(const struct world *world, int tid) {
    ARRAY_EACH (const struct tracee, world->tracees, tracee)
        if (tracee->tid == tid)
            return true;
    return tid == world->borrowed->tracee.tid;
}

static void await_all(struct world *world) {
    for (unsigned i = world->tracees->len; i-- > 0;) {
        struct tracee *tracee = &g_array_index(world->tracees, struct tracee, i);
        int error = tracee->is_stopped ? 0 : tracee_await(world->borrowed->target, tracee);
        world->is_stuck |= error == ETIMEDOUT;
        if (error)
            g_array_remove_index_fast(world->tracees, i);
    }
}

/* Returns whether there were any. The workers of io_uring run no code of the process's. */
static bool stop_new_threads(struct world *world, const char *states) {
    int pid = world->borrowed->target->pid;
    g_autoptr(GArray) tids = proc_list_threads(pid);
    bool any = false;
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = is_known(world, *tid) ? NULL : proc_read(pid, *tid, "status", NULL);
        struct tracee tracee;
        if (!strchr(states, proc_status_state(status)) || g_str_has_prefix(status, "Name:\tiou-"))
            continue;
        int error = tracee_seize(&tracee, *tid);
        if (!error)
            g_array_append_val(world->tracees, tracee);
        world->is_stuck |= error && proc_status_number(status, "TracerPid", 10);
        any = true;
    }
    await_all(world);
    return any;
}

/* A thread made by a raw clone has no variables of its own, and is given the borrowed thread's. */
static struct attach_thread describe(const struct world *world, const struct tracee *tracee) {
    const struct target *target = world->borrowed->target;
    const struct user_regs_struct *registers = &tracee->registers;
    struct attach_thread thread = {
        .pointer = registers->fs_base, .pc = registers->rip, .sp = registers->rsp, .fp = registers->rbp};
    struct area area = target_area_at(target, thread.sp);
    uint64_t head[3] = {0};
    if (!target_read(target, thread.pointer, head, sizeof(head)) || head[0] != thread.pointer ||
        head[2] != thread.pointer)
        thread.pointer = world->borrowed->tracee.registers.fs_base;
    else if (!area.is_main_stack && thread.pointer > thread.sp && thread.pointer < area.end)
        thread.stack_start = MIN(area.start + STACK_MARGIN_BYTES, thread.sp);
    /* The kernel steps back to make a call again. */
    thread.pc -= world->step == ATTACH_PATCH && tracee_is_asleep(tracee) ? CALL_BYTES : 0;
    struct user_fpregs_struct vectors = {0};
    if (world->step == ATTACH_SCAN && (long)registers->orig_rax < 0)
        ptrace(PTRACE_GETFPREGS, tracee->tid, NULL, &vectors);
    memcpy(thread.registers, vectors.xmm_space, sizeof(vectors.xmm_space));
    memcpy((char *)thread.registers + sizeof(vectors.xmm_space), registers,
           offsetof(struct user_regs_struct, orig_rax));
    g_auto(Place) place = {0};
    if (!tracee_is_asleep(tracee) ||
        (world->step != ATTACH_PATCH && target_area_at(target, thread.pc).owner != OWNER_GLIBC))
        place_of_stopped(&place, target, tracee);
    thread.is_in_way = place.frames && (place_is_in_handler(&place, target) ||
                                        (world->step != ATTACH_PATCH && place_is_in_library(&place, target, tracee)));
    return thread;
}

/* One that cannot move may be waiting for a lock that a stopped thread holds, so now and then all do. */
static void nudge(struct world *world, const struct attach_thread *threads, bool all) {
    for (unsigned i = 0; i < world->tracees->len; i++)
        if (all || threads[i].must_move)
            tracee_resume(&g_array_index(world->tracees, struct tracee, i));
    g_usleep(NUDGE_US);
    ARRAY_EACH (const struct tracee, world->tracees, tracee)
        if (!tracee->is_stopped)
            tracee_interrupt(tracee);
    await_all(world);
}

static long run_rounds(struct world *world) {
    int64_t end_us = g_get_monotonic_time() + PATIENCE_US;
    for (unsigned round = 1;; round++) {
        while (!world->is_stuck && stop_new_threads(world, "RSDTt") && g_get_monotonic_time() < end_us + PATIENCE_US)
            continue;
        if (world->is_stuck || g_get_monotonic_time() >= end_us + PATIENCE_US)
            return ATTACH_BUSY;
        unsigned count = world->tracees->len;
        g_autofree struct attach_thread *threads = g_new(struct attach_thread, count + 1);
        for (unsigned i = 0; i < count; i++)
            threads[i] = describe(world, &g_array_index(world->tracees, struct tracee, i));
        threads[count] = describe(world, &world->borrowed->tracee);
        long result = library_request(world->borrowed, world->step, threads, sizeof(*threads), count + 1);
        if (result != ATTACH_BUSY || threads[count].must_move || g_get_monotonic_time() > end_us)
            return result;
        nudge(world, threads, round % ROUNDS_PER_GENERAL_NUDGE == 0);
    }
}

long world_request(struct borrowed *borrowed, enum attach_step step) {
    g_autoptr(GArray) tracees = g_array_new(FALSE, FALSE, sizeof(struct tracee));
    struct world world = {borrowed, step, tracees, false};
    stop_new_threads(&world, "D"); /* these may take long, and the others need not wait for them */
    long result = run_rounds(&world);
    ARRAY_EACH (struct tracee, tracees, tracee)
        tracee_release(borrowed->target, tracee);
    return result;
}
