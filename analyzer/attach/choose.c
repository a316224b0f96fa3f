/* Chooses the thread to borrow. */
#include "analyzer/attach/borrow.h"
#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

enum { STRICT_US = 300000, PATIENCE_US = 5000000, RETRY_US = 200, STUCK_RETRY_US = 20000 };

struct candidate {
    int tid;
    bool is_first, is_running;
};

/* What stood in the way the last time. */
struct search {
    enum errand errand;
    int tid, failure;
    const char *objection;
    bool is_in_handler;
};

/* The first thread comes last: while it is traced, signals that the process ignores wake the others. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return (a->is_first - b->is_first) ?: (a->is_running - b->is_running) ?: b->tid - a->tid;
}

/* Returns a thread that sleeps with a lock that dlopen needs, or 0. */
static int list_candidates(const struct target *target, GArray *candidates) {
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = proc_read(target->pid, *tid, "status", NULL);
        struct remote_call call;
        g_auto(Place) place = {0};
        if (strchr("ZXD", proc_status_state(status)) || proc_status_is_io_worker(status))
            continue;
        bool sleeps = tracee_read_call(target, *tid, &call) && call.number >= 0;
        if (sleeps && !target->serve)
            place_of_sleeper(&place, target, *tid, &call);
        if (place.frames && place_holds_up_loading(&place, target))
            return *tid;
        g_array_append_vals(candidates, &(struct candidate){*tid, *tid == target->pid, !sleeps}, 1);
    }
    g_array_sort(candidates, compare_candidates);
    return 0;
}

/* The kernel aborts a restartable sequence only if the thread goes on inside it, and a borrowed one goes elsewhere
 * first. Before Linux 5.13 it does not tell, and the result is false unless the thread cannot be in one. */
static bool abort_sequence(const struct target *target, struct tracee *tracee) {
    enum { GET_RSEQ_CONFIGURATION = 0x420f, SEQUENCE_AT = 8 };
    struct user_regs_struct *own = &tracee->own.registers;
    uint64_t configuration[3] = {0}, address = 0;
    struct {
        uint64_t flags, start, size, abort;
    } sequence;
    if (ptrace((int)GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(configuration), configuration) < 0)
        return (long)own->orig_rax >= 0 || target_area_at(target, own->rip).owner == OWNER_GLIBC;
    if (configuration[0] && target_read(target, configuration[0] + SEQUENCE_AT, &address, sizeof(address)) &&
        target_read(target, address, &sequence, sizeof(sequence)) && own->rip - sequence.start < sequence.size)
        own->rip = tracee->registers.rip = sequence.abort;
    return true;
}

static bool try_thread(struct borrowed *borrowed, int tid, struct search *search) {
    struct target *target = borrowed->target;
    struct tracee *tracee = &borrowed->tracee;
    g_auto(Place) place = {0};
    target->tid = tid; /* memory is read through it, and the last one may have ended */
    if ((search->failure = tracee_seize(target, tracee, tid) ?: tracee_await(target, tracee)))
        return false;
    bool is_outside_sequence = abort_sequence(target, tracee);
    place_of_stopped(&place, target, tracee);
    search->tid = tid;
    search->is_in_handler = place.interrupted;
    search->objection = is_outside_sequence ? place_find_objection(&place, target, tracee, search->errand)
                                            : "in code that may be a restartable sequence";
    if (search->objection)
        tracee_release(target, tracee);
    return !search->objection;
}

static bool explain(const struct search *search, GError **error) {
    if (search->objection)
        return error_set(
            error,
            "none of its threads came to a point where it can call libprof within %d s: thread %d is %s%s; "
            "try again, or start the program with `analyzer run`",
            PATIENCE_US / 1000000, search->tid, search->is_in_handler ? "in a signal handler, " : "",
            search->objection);
    return error_set(error, "its threads cannot be stopped: %s",
                     search->failure && search->failure != EBUSY ? g_strerror(search->failure)
                                                                 : "they do not return from the kernel");
}

bool borrow_begin(struct borrowed *borrowed, struct target *target, enum errand errand, GError **error) {
    *borrowed = (struct borrowed){.target = target};
    struct search search = {.errand = errand};
    int64_t start_us = g_get_monotonic_time(), waited_us = 0;
    int stuck = 0;
    while (waited_us < PATIENCE_US && search.failure != ETIMEDOUT) {
        g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
        tracee_tend(target);
        if (!target_refresh(target))
            return error_set(error, "it has ended, or has started another program");
        stuck = list_candidates(target, candidates);
        for (unsigned i = 0; !stuck && i < candidates->len && search.failure != ETIMEDOUT; i++)
            if (try_thread(borrowed, g_array_index(candidates, struct candidate, i).tid, &search))
                return true;
        g_usleep(stuck ? STUCK_RETRY_US : RETRY_US);
        waited_us = g_get_monotonic_time() - start_us;
        search.errand = errand == ERRAND_GLIBC && waited_us > STRICT_US ? ERRAND_GLIBC_LENIENT : errand;
    }
    if (stuck)
        return error_set(error,
                         "its thread %d is stuck in the loader or the allocator, so no library can be loaded; "
                         "start the program with `analyzer run`",
                         stuck);
    return explain(&search, error);
}
