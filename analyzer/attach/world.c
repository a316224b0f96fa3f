#include "analyzer/attach/world.h"

#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { PATIENCE_US = 5000000, LONGEST_STOP_US = 500000, RETRY_US = 5000 };
enum { NUDGE_US = 50, ROUNDS_PER_GENERAL_NUDGE = 8, STACK_MARGIN_BYTES = 8 << 10 };

#define LIVE_STATES "RSDTt"

struct world {
    struct borrowed borrowed;
    enum attach_step step;
    GArray *tracees;    /* all but the borrowed one */
    GHashTable *places; /* by tid, the struct attach_thread of each that has not moved since it was described */
    int64_t start_us;
    bool is_stuck; /* a thread would not stop */
};

static bool is_known(const struct world *world, int tid) {
    ARRAY_EACH (const struct tracee, world->tracees, tracee)
        if (tracee->tid == tid)
            return true;
    return tid == world->borrowed.tracee.tid;
}

static void await_all(struct world *world) {
    for (unsigned i = world->tracees->len; i-- > 0;) {
        struct tracee *tracee = &g_array_index(world->tracees, struct tracee, i);
        int error = tracee->is_stopped ? 0 : tracee_await(world->borrowed.target, tracee);
        world->is_stuck |= error == ETIMEDOUT;
        if (error)
            g_array_remove_index_fast(world->tracees, i);
    }
}

/* Returns whether there were any. The first thread is traced last; see choose.c. */
static bool stop_new_threads(struct world *world, const char *states) {
    struct target *target = world->borrowed.target;
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    bool any = false;
    for (unsigned i = tids->len; i-- > 0 && !world->is_stuck;) {
        int tid = g_array_index(tids, int, i);
        g_autofree char *status = is_known(world, tid) ? NULL : proc_read(target->pid, tid, "status", NULL);
        struct tracee tracee;
        if (!strchr(states, proc_status_state(status)) || proc_status_is_io_worker(status))
            continue;
        int error = tracee_seize(target, &tracee, tid);
        if (!error)
            g_array_append_val(world->tracees, tracee);
        world->is_stuck |= error == EBUSY || (error && proc_status_number(status, "TracerPid", 10)) ||
                           (error && !target_is_same_image(target, world->borrowed.tracee.tid));
        any = true;
    }
    await_all(world);
    return any;
}

static void copy_registers(const struct world *world, const struct tracee *tracee, struct attach_thread *thread) {
    enum { GENERAL_BYTES = offsetof(struct user_regs_struct, orig_rax) };
    const struct borrowed *borrowed = &world->borrowed;
    struct iovec vectors = {(char *)thread->registers + GENERAL_BYTES, sizeof(thread->registers) - GENERAL_BYTES};
    size_t size = 0;
    memcpy(thread->registers, &tracee->own.registers, GENERAL_BYTES);
    /* libc's system calls are functions, and no call keeps a vector register. */
    if ((long)tracee->registers.orig_rax >= 0 && target_area_at(borrowed->target, thread->pc).owner == OWNER_GLIBC)
        return;
    if (tracee == &borrowed->tracee && borrowed->vectors) {
        const void *saved = g_bytes_get_data(borrowed->vectors, &size);
        memcpy(vectors.iov_base, saved, MIN(size, vectors.iov_len));
    } else {
        ptrace(PTRACE_GETREGSET, tracee->tid, (long)NT_X86_XSTATE, &vectors);
    }
}

static void find_place(const struct world *world, const struct tracee *tracee, struct attach_thread *thread) {
    const struct target *target = world->borrowed.target;
    g_auto(Place) place = {0};
    place_of_stopped(&place, target, tracee);
    if (world->step == ATTACH_STATE) {
        thread->is_in_way = place_holds_up_loading(&place, target) || place_holds_up_glibc(&place);
    } else if (world->step == ATTACH_PATCH) {
        thread->pc -= place.is_asleep ? CALL_BYTES : 0; /* the kernel steps back to make a call again */
        thread->interrupted_pc = place.interrupted ? place.interrupted->pc : 0;
        thread->is_in_way = place.interrupted && place.interrupted->interrupted;
    } else {
        thread->is_in_way = place_is_in_library(&place, target);
    }
}

/* A thread made by a raw clone has no variables of its own, and is given the borrowed thread's. */
static struct attach_thread *inspect(const struct world *world, const struct tracee *tracee) {
    struct attach_thread *thread = g_new(struct attach_thread, 1);
    const struct target *target = world->borrowed.target;
    const struct user_regs_struct *own = &tracee->own.registers;
    *thread = (struct attach_thread){.pointer = own->fs_base, .pc = own->rip, .sp = own->rsp, .fp = own->rbp};
    struct area area = target_area_at(target, thread->sp);
    uint64_t head[3] = {0};
    if (!target_read(target, thread->pointer, head, sizeof(head)) || head[0] != thread->pointer ||
        head[2] != thread->pointer)
        thread->pointer = world->borrowed.tracee.registers.fs_base;
    else if (!area.is_main_stack && thread->pointer > thread->sp && thread->pointer < area.end)
        thread->stack_start = MIN(area.start + STACK_MARGIN_BYTES, thread->sp);
    if (world->step == ATTACH_SCAN)
        copy_registers(world, tracee, thread);
    find_place(world, tracee, thread);
    return thread;
}

static void describe(const struct world *world, const struct tracee *tracee, struct attach_thread *thread) {
    void *key = GINT_TO_POINTER(tracee->tid);
    if (!g_hash_table_contains(world->places, key))
        g_hash_table_insert(world->places, key, inspect(world, tracee));
    *thread = *(const struct attach_thread *)g_hash_table_lookup(world->places, key);
    thread->stopped_ns = (uint64_t)(g_get_monotonic_time() - world->start_us) * 1000;
}

/* One that cannot move may be waiting for a lock that a stopped thread holds, so now and then all do. */
static void nudge(struct world *world, const struct attach_thread *threads, bool all) {
    for (unsigned i = 0; i < world->tracees->len; i++) {
        struct tracee *tracee = &g_array_index(world->tracees, struct tracee, i);
        if (!all && !threads[i].must_move)
            continue;
        g_hash_table_remove(world->places, GINT_TO_POINTER(tracee->tid));
        tracee_resume(world->borrowed.target, tracee);
    }
    g_usleep(NUDGE_US);
    ARRAY_EACH (const struct tracee, world->tracees, tracee)
        if (!tracee->is_stopped)
            tracee_interrupt(tracee);
    await_all(world);
}

static long ask(struct world *world, struct attach_thread *threads, unsigned count, GError **error) {
    bool must_wait = false;
    for (unsigned i = 0; i < count; i++)
        must_wait |= threads[i].must_move = threads[i].is_in_way;
    if (world->step == ATTACH_STATE && must_wait)
        return ATTACH_BUSY;
    world->borrowed.tracee.is_alone = true;
    if (world->step == ATTACH_STATE && !library_load(&world->borrowed, error))
        return ATTACH_FAILED;
    long result = library_request(&world->borrowed, world->step, threads, sizeof(*threads), count);
    if (result == ATTACH_OTHER_BUILD)
        error_set(error, LIBRARY_OTHER_BUILD);
    return borrow_check(&world->borrowed, error) && result != ATTACH_OTHER_BUILD ? result : ATTACH_FAILED;
}

static long run_rounds(struct world *world, GError **error) {
    stop_new_threads(world, "D"); /* these may take long, and the others need not wait for them */
    stop_new_threads(world, LIVE_STATES);
    int64_t first_us = g_get_monotonic_time() - world->start_us; /* grows with the number of threads */
    int64_t end_us = g_get_monotonic_time() + LONGEST_STOP_US + 2 * first_us;
    for (unsigned round = 1;; round++) {
        while (stop_new_threads(world, LIVE_STATES) && !world->is_stuck)
            world->is_stuck = g_get_monotonic_time() > end_us + LONGEST_STOP_US;
        if (world->is_stuck)
            return ATTACH_BUSY;
        unsigned count = world->tracees->len;
        g_autofree struct attach_thread *threads = g_new(struct attach_thread, count + 1);
        for (unsigned i = 0; i < count; i++)
            describe(world, &g_array_index(world->tracees, struct tracee, i), &threads[i]);
        describe(world, &world->borrowed.tracee, &threads[count]);
        long result = ask(world, threads, count + 1, error);
        if (result != ATTACH_BUSY || threads[count].must_move || g_get_monotonic_time() > end_us)
            return result;
        nudge(world, threads, round % ROUNDS_PER_GENERAL_NUDGE == 0);
    }
}

/* The kernel gives a signal for the process to its first thread, and programs rely on that. */
static void let_first_take_signals(int pid) {
    enum { LOOKS = 200, LOOK_US = 100 };
    for (int look = 0; look < LOOKS; look++, g_usleep(LOOK_US)) {
        g_autofree char *status = proc_read(pid, pid, "status", NULL);
        if (!(proc_status_number(status, "ShdPnd", 16) & ~proc_status_number(status, "SigBlk", 16)))
            return;
    }
}

/* The first thread is let go first; see choose.c. */
static void release_all(struct world *world) {
    struct target *target = world->borrowed.target;
    if (world->borrowed.tracee.tid == target->pid)
        borrow_end(&world->borrowed);
    ARRAY_EACH (struct tracee, world->tracees, tracee)
        if (tracee->tid == target->pid)
            tracee_release(target, tracee);
    if (world->tracees->len || world->borrowed.tracee.is_stopped)
        let_first_take_signals(target->pid);
    borrow_end(&world->borrowed);
    ARRAY_EACH (struct tracee, world->tracees, tracee)
        tracee_release(target, tracee);
}

static bool has_fragile_thread(struct target *target) {
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    ARRAY_EACH (const int, tids, tid)
        if (tracee_is_fragile(target, *tid))
            return true;
    return false;
}

bool world_await_calm(struct target *target, GError **error) {
    for (int64_t end_us = g_get_monotonic_time() + PATIENCE_US; has_fragile_thread(target); g_usleep(RETRY_US))
        if (target->fragile_tid || g_get_monotonic_time() > end_us)
            return error_set(error,
                             "one of its threads is in a call of %s that a stop would cut short; try again later",
                             remote_call_name(target->fragile_tid ? target->fragile_number : SYS_close));
    return true;
}

/* With a new thread each time, since the one that asks may itself have to move. */
long world_request(struct target *target, enum attach_step step, GError **error) {
    for (int64_t end_us = g_get_monotonic_time() + PATIENCE_US; g_get_monotonic_time() < end_us; g_usleep(RETRY_US)) {
        g_autoptr(GArray) tracees = g_array_new(FALSE, FALSE, sizeof(struct tracee));
        g_autoptr(GHashTable) places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        struct world world = {.step = step, .tracees = tracees, .places = places};
        if (!world_await_calm(target, error) ||
            !borrow_begin(&world.borrowed, target, step == ATTACH_SCAN ? ERRAND_LIBRARY : ERRAND_GLIBC, error))
            return ATTACH_FAILED;
        world.start_us = g_get_monotonic_time();
        long result = run_rounds(&world, error);
        release_all(&world);
        if (result != ATTACH_BUSY)
            return result;
    }
    error_set(error, "its threads could not all be stopped outside %s; try again",
              step == ATTACH_STATE ? "the loader and the allocator" : "libprof");
    return ATTACH_FAILED;
}
