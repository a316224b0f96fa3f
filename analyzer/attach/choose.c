/* Chooses the thread to borrow. */
#include "analyzer/attach/borrow.h"
#include "analyzer/attach/places.h"
#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

enum { STRICT_US = 300000, PATIENCE_US = 5000000, RETRY_US = 200, STUCK_RETRY_US = 20000 };

/* How little a thread minds being stopped. The kernel goes back to most calls with the time that they had left. */
enum calmness { RUNNING, RESTARTS_AFRESH, ASLEEP };

struct candidate {
    int tid;
    enum calmness calmness;
};

static enum calmness calmness_of(long number) {
    static const long afresh[] = {SYS_epoll_wait,   SYS_epoll_pwait, SYS_rt_sigtimedwait, SYS_semtimedop,
                                  SYS_io_getevents, SYS_write,       SYS_writev,          SYS_sendto,
                                  SYS_sendmsg,      SYS_sendfile};
    for (size_t i = 0; i < G_N_ELEMENTS(afresh); i++)
        if (afresh[i] == number)
            return RESTARTS_AFRESH;
    return ASLEEP;
}

/* The first thread comes last: while it is traced, signals that the process ignores wake the others. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->calmness != b->calmness ? (int)b->calmness - (int)a->calmness : b->tid - a->tid;
}

/* Returns a thread that sleeps with a lock that dlopen needs, or 0. */
static int list_candidates(const struct target *target, GArray *candidates) {
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = proc_read(target->pid, *tid, "status", NULL);
        struct remote_call call;
        g_auto(Place) place = {0};
        if (strchr("ZXD", proc_status_state(status)))
            continue;
        bool sleeps = remote_read_call(target->pid, *tid, &call) && call.number >= 0;
        if (sleeps && !target->serve)
            place_of_sleeper(&place, target, *tid, &call);
        /* An allocator's own thread waits on a condition, with no lock. */
        if (place.frames && !strstr(place.call, "cond_") && place_holds_up_loading(&place, target))
            return *tid;
        g_array_append_vals(candidates, &(struct candidate){*tid, sleeps ? calmness_of(call.number) : RUNNING}, 1);
    }
    g_array_sort(candidates, compare_candidates);
    return 0;
}

/* Returns an error number: EAGAIN if the thread is in a bad place. */
static int try_thread(struct borrowed *borrowed, int tid, bool is_lenient) {
    g_auto(Place) place = {0};
    borrowed->target->tid = tid; /* memory is read through it, and the last one may have ended */
    int error = tracee_seize(&borrowed->tracee, tid) ?: tracee_await(borrowed->target, &borrowed->tracee);
    if (error)
        return error;
    place_of_stopped(&place, borrowed->target, &borrowed->tracee);
    if (place_is_safe(&place, borrowed->target, &borrowed->tracee, is_lenient))
        return 0;
    tracee_release(borrowed->target, &borrowed->tracee);
    return EAGAIN;
}

bool borrow_begin(struct borrowed *borrowed, struct target *target, GError **error) {
    *borrowed = (struct borrowed){.target = target};
    int stuck = 0, failure = 0;
    for (int64_t start_us = g_get_monotonic_time(), waited_us = 0; waited_us < PATIENCE_US && failure != ETIMEDOUT;
         g_usleep(stuck ? STUCK_RETRY_US : RETRY_US), waited_us = g_get_monotonic_time() - start_us) {
        g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
        tracee_tend(target);
        if (!target_refresh(target))
            return error_set(error, "it has ended");
        stuck = list_candidates(target, candidates);
        for (unsigned i = 0; !stuck && i < candidates->len && failure != ETIMEDOUT; i++)
            if (!(failure =
                      try_thread(borrowed, g_array_index(candidates, struct candidate, i).tid, waited_us > STRICT_US)))
                return true;
    }
    if (stuck)
        return error_set(error,
                         "its thread %d is stuck in the loader or the allocator, so no library can be loaded; "
                         "start the program with `analyzer run`",
                         stuck);
    if (failure && failure != EAGAIN)
        return error_set(error, "its threads cannot be stopped: %s", g_strerror(failure));
    return error_set(error,
                     "none of its threads left the allocator, the loader, the kernel or a small stack within %d s; "
                     "try again, or start the program with `analyzer run`",
                     PATIENCE_US / 1000000);
}
