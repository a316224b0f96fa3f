#include "analyzer/model/idle.h"

#include "analyzer/base/map.h"
#include "analyzer/model/view_cache.h"

enum {
    LOOP_DEPTH = 3,            /* a wait this near to the thread's start is in its main loop */
    PACED_WAITS = 5,           /* at least this many waits ... */
    PACED_MEAN_NS = 250000000, /* ... and this short on average follow another thread's pace */
};

/* One thread's waits at one site. */
struct spot {
    const struct thread *thread;
    const struct location *site;
    int64_t blocked_ns;
    int64_t paced_ns, paced_count; /* waits that a busy thread ended */
    int64_t listening_ns;
    UT_hash_handle hh; /* by thread and site */
};

struct survey {
    struct view *view;
    const struct process *process;
    struct spot *spots;
    int64_t *listening_ns; /* by thread: time in calls that can be a wait for work */
};

static struct spot *find_spot(struct survey *survey, int32_t thread, int32_t stack) {
    struct spot key = {.thread = process_thread(survey->process, thread),
                       .site = view_site(survey->view, survey->process, stack)};
    struct spot *spot;
    HASH_FIND(hh, survey->spots, &key.thread, MAP_KEY_BYTES(spot, thread, site), spot);
    if (!spot) {
        spot = g_memdup2(&key, sizeof(key));
        HASH_ADD(hh, survey->spots, thread, MAP_KEY_BYTES(spot, thread, site), spot);
    }
    return spot;
}

static bool listens(int kind) {
    return kind_has_waker(kind) || kind == KIND_POLL || kind == KIND_ACCEPT || kind == KIND_READ || kind == KIND_SIGNAL;
}

/* Time at the waiter's own site does not count: threads that take turns there hold each other up. */
static bool waker_is_busy(struct survey *survey, const struct row *wait) {
    if (!kind_has_waker(wait->kind) || wait->other_thread == NONE)
        return false;
    const struct spot *same_site = find_spot(survey, wait->other_thread, wait->stack);
    return survey->listening_ns[wait->other_thread] - same_site->listening_ns < same_site->thread->lifetime_ns / 2;
}

static bool is_idle(struct survey *survey, const struct row *wait) {
    int kind = wait->kind;
    if (kind == KIND_JOIN || kind == KIND_CHILD || kind == KIND_SIGNAL || kind == KIND_ACCEPT)
        return true;
    if (!listens(kind) && kind != KIND_SLEEP)
        return false;
    if (g_str_has_prefix(view_wrapped_call(survey->process, wait->stack) ?: "", "epoll_"))
        return true;
    const struct spot *spot = find_spot(survey, wait->thread, wait->stack);
    if (spot->paced_count >= PACED_WAITS && spot->paced_ns / spot->paced_count < PACED_MEAN_NS &&
        spot->paced_ns >= spot->blocked_ns / 2)
        return false;
    if (spot->blocked_ns >= spot->thread->lifetime_ns / 2)
        return true;
    const struct location *path[LOOP_DEPTH + 1];
    return kind != KIND_READ &&
           view_site_path(survey->view, survey->process, wait->stack, path, LOOP_DEPTH + 1) <= LOOP_DEPTH;
}

static void survey_process(struct view *view, const struct process *process, GHashTable *idle_waits) {
    g_autofree int64_t *listening_ns = g_new0(int64_t, process->thread_count + 1);
    struct survey survey = {view, process, NULL, listening_ns};
    ROWS_EACH (process, TABLE_WAITS, wait) {
        struct spot *spot = find_spot(&survey, wait->thread, wait->stack);
        spot->blocked_ns += wait->waits.blocked_ns;
        if (listens(wait->kind) && wait->thread != NONE) {
            spot->listening_ns += wait->waits.blocked_ns;
            listening_ns[wait->thread] += wait->waits.blocked_ns;
        }
    }
    ROWS_EACH (process, TABLE_WAITS, wait) {
        if (!waker_is_busy(&survey, wait))
            continue;
        struct spot *spot = find_spot(&survey, wait->thread, wait->stack);
        spot->paced_ns += wait->waits.blocked_ns;
        spot->paced_count += wait->waits.count;
    }
    g_autofree bool *is_blamed = g_new0(bool, process->stack_count);
    ROWS_EACH (process, TABLE_BLAME, blame)
        is_blamed[blame->stack] |= blame->blame.blame_ns > 0;
    ROWS_EACH (process, TABLE_WAITS, wait)
        if (is_idle(&survey, wait))
            g_hash_table_insert(idle_waits, wait, GINT_TO_POINTER(is_blamed[wait->stack]));
    MAP_DESTROY(survey.spots, g_free);
}

int64_t idle_ns(struct view *view, const struct process *process, const struct row *wait) {
    const struct view_options *options = &view->options;
    unsigned matches = options->idle || options->not_idle ? view_stack_matches(view, process, wait->stack) : 0;
    if (matches & (MATCH_IDLE | MATCH_NOT_IDLE) || options->no_idle)
        return matches & MATCH_IDLE && !(matches & MATCH_NOT_IDLE) ? wait->waits.blocked_ns : 0;
    if (!view->cache->idle_waits) {
        view->cache->idle_waits = g_hash_table_new(NULL, NULL);
        PROCESSES_EACH (view->profile, each)
            survey_process(view, each, view->cache->idle_waits);
    }
    void *holds_others_up = NULL;
    bool idle = g_hash_table_lookup_extended(view->cache->idle_waits, wait, NULL, &holds_others_up);
    return idle ? MAX(wait->waits.blocked_ns - (holds_others_up ? wait->waits.holding_ns : 0), 0) : 0;
}

GArray *idle_samples(struct view *view, bool idle) {
    g_autoptr(GArray) blocked = view_samples(view, &metrics[METRIC_BLOCKED]);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (blocked, sample) {
        struct sample part = *sample;
        int64_t idle_part_ns = idle_ns(view, sample->thread->process, sample->row);
        part.value = idle ? idle_part_ns : sample->value - idle_part_ns;
        if (part.value)
            g_array_append_val(samples, part);
    }
    return samples;
}
