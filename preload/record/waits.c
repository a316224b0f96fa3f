#include "preload/record/waits.h"

#include "preload/record/blame.h"
#include "preload/record/lock_groups.h"
#include "preload/record/peak.h"
#include "preload/record/timeline.h"
#include "preload/record/wakers.h"
#include "preload/sys/clock.h"

#include <sys/resource.h>

enum {
    SHORTEST_SLEEP_NS = 1200, /* two context switches take longer */
    UNSEEN_SLEEP_NS = 200000, /* a shorter gap between two waits is not worth a system call */
    FEW_DESCRIPTOR_CALLS = 32,
    SIGN_OF_LIFE_NS = 1000000,
    SWITCHES_UNKNOWN = -1,
    MAX_PAIRS = 1 << 15,
};

static struct usage read_usage(uint64_t now_ns) {
    struct rusage usage = {0};
    if (UNLIKELY(SYS(getrusage, RUSAGE_THREAD, &usage) < 0))
        return (struct usage){now_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID), SWITCHES_UNKNOWN};
    uint64_t cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND_NS +
                      (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    return (struct usage){now_ns, cpu_ns, usage.ru_nvcsw};
}

long waits_count_switches(void) {
    return read_usage(0).switches;
}

void waits_init_usage(struct thread *thread) {
    clock_read_ns(CLOCK_THREAD_CPUTIME_ID); /* brings the kernel's figure up to date */
    thread->usage = read_usage(clock_now_ns());
    thread->last_wait_ns = thread->usage.time_ns;
}

/* A sleep that no wrapper saw must not pass for one in the call that begins now. */
static OUT_OF_LINE uint64_t skip_unseen_sleep(struct thread *thread) {
    struct usage before = thread->usage;
    if (waits_count_switches() != before.switches || before.switches == SWITCHES_UNKNOWN) {
        waits_init_usage(thread);
        thread->unrecorded_cpu_ns += thread->usage.cpu_ns - before.cpu_ns;
    }
    return clock_now_ns();
}

static bool is_rest(uint32_t kind) {
    return kind >= WAIT_CONDITION && kind <= WAIT_SLEEP;
}

void waits_open(struct thread *thread, struct ledger_wait wait, struct waiting waiting) {
    struct ledger_thread *entry = thread->entry;
    uint32_t kind = wait.kind;
    if (is_rest(kind))
        peak_rest(thread);
    if (ledger_wait_has_waker(kind))
        waiting.signals_seen = wakers_enter(wait.address);
    wait.since_ns = clock_now_ns();
    if (UNLIKELY(wait.since_ns > thread->last_wait_ns + UNSEEN_SLEEP_NS) && !ledger_wait_is_lock(kind))
        wait.since_ns = skip_unseen_sleep(thread);
    if (timeline_is_affordable(wait.since_ns) && !ledger_wait_is_lock(kind) && timeline_note_sleep(wait.since_ns))
        wait.since_ns = clock_now_ns();
    if (entry->held_count)
        blame_begin_wait(thread, wait.since_ns);
    if (waiting.lock)
        blame_enqueue(waiting.lock, wait.since_ns, waiting.process_shared);
    thread->waiting = waiting;
    wait.kind = WAIT_NONE;
    entry->wait = wait;
    STORE(entry->wait.kind, kind);
}

/* Nothing unless the thread gave up the CPU by itself, and no more than it has been off the CPU since it last did.
 * The kernel's CPU time is only sure to be current just after a switch, so other readings are not kept. */
static uint64_t measure_blocked_ns(struct thread *thread, const struct ledger_wait *wait, uint64_t now_ns,
                                   uint64_t *ran_ns) {
    uint64_t wait_ns = now_ns - wait->since_ns;
    if (wait_ns < SHORTEST_SLEEP_NS || wait->kind == WAIT_SPIN)
        return 0;
    if (thread->waiting.has_fd && ++thread->descriptor_calls > FEW_DESCRIPTOR_CALLS &&
        descriptors_rule_out_wait(&thread->descriptors, wait->stack, thread->waiting.fd, wait_ns))
        return 0;
    struct usage usage = read_usage(now_ns);
    if (usage.switches == thread->usage.switches && usage.switches != SWITCHES_UNKNOWN)
        return 0;
    *ran_ns = usage.cpu_ns - thread->usage.cpu_ns;
    uint64_t passed_ns = now_ns - thread->usage.time_ns;
    thread->usage = usage;
    if (UNLIKELY(usage.switches == SWITCHES_UNKNOWN)) { /* then any time off the CPU must do for a sleep */
        if (passed_ns < *ran_ns + SHORTEST_SLEEP_NS)
            return 0;
        ledger_lose(LOST_SWITCHES);
    }
    /* In these calls the CPU time is a few microseconds, and a sleep should show its true length. */
    if (wait->kind <= WAIT_SLEEP)
        return wait_ns;
    return passed_ns > *ran_ns ? MIN(wait_ns, passed_ns - *ran_ns) : 0;
}

struct ended_wait {
    struct ledger_wait wait;
    struct waker waker;
    uint64_t wait_ns, blocked_ns, ran_ns;
};

static void add_to_histograms(struct thread *thread, const struct ended_wait *ended) {
    uint32_t *histograms = thread->entry->histograms;
    if (ended->blocked_ns) {
        histogram_add(&histograms[HISTOGRAM_OFF_CPU], ended->blocked_ns, 1);
        histogram_add(&histograms[HISTOGRAM_ON_CPU], thread->unrecorded_cpu_ns, 1);
        thread->unrecorded_cpu_ns = 0;
    }
    if (!ended->wait.lock_group)
        return;
    struct ledger_lock_group *group = lock_groups_at(ended->wait.lock_group);
    histogram_add(&histograms[HISTOGRAM_LOCK_WAIT], ended->wait_ns, 1);
    histogram_add_shared(&group->wait_histogram, ended->wait_ns, 1);
    if (group->origin == ORIGIN_OTHER)
        ledger_lose(LOST_LOCKS);
}

/* Any thread may wake any other, so rows for pairs of threads are limited. */
static struct waits_row *find_row(struct thread *thread, const struct ended_wait *ended) {
    static WIPED uint32_t pair_count;
    struct waits_row key = {
        .head = {.kind = RECORD_WAITS, .stack = ended->wait.stack},
        .kind = ended->wait.kind,
        .lock = ended->wait.lock_group,
        .waker_thread = ended->waker.thread,
        .waker_stack = ended->waker.stack,
    };
    struct waits_row *row = tally_row(&thread->tallies, &key.head, !key.waker_thread);
    if (row || !key.waker_thread)
        return row;
    if (PEEK(pair_count) < MAX_PAIRS) {
        ADD(pair_count, 1);
    } else {
        key.waker_thread = 0;
        ledger_lose(LOST_WAKERS);
    }
    return tally_row(&thread->tallies, &key.head, true);
}

static void record(struct thread *thread, const struct ended_wait *ended) {
    struct waits_row *row = find_row(thread, ended);
    if (!row) {
        ledger_lose(LOST_WAITS);
        return;
    }
    row->count += !thread->waiting.counted;
    row->wait_ns += ended->wait_ns;
    row->blocked_ns += ended->blocked_ns;
    row->max_ns = MAX(row->max_ns, ended->wait_ns);
    row->holding_ns += thread->entry->held_count ? ended->blocked_ns : 0;
    thread->waiting.counted = true;
    add_to_histograms(thread, ended);
}

uint64_t waits_close(struct thread *thread, enum wait_outcome outcome) {
    struct ledger_thread *entry = thread->entry;
    struct ledger_header *header = ledger.header;
    struct ended_wait ended = {.wait = entry->wait};
    const struct ledger_wait *wait = &ended.wait;
    if (wait->kind == WAIT_NONE)
        return 0;
    uint64_t now_ns = thread->last_wait_ns = clock_now_ns();
    STORE(entry->wait.kind, WAIT_NONE);
    if (thread->waiting.lock)
        blame_dequeue(thread->waiting.lock, now_ns);
    if (ledger_wait_has_waker(wait->kind)) {
        ended.waker = wakers_leave(wait->address, thread->waiting.signals_seen, outcome == WAIT_DONE);
        ended.waker.stack = outcome == WAIT_TIMED_OUT ? MARKER_TIMEOUT : ended.waker.stack;
    }
    if (now_ns > PEEK(header->seen_ns) + SIGN_OF_LIFE_NS)
        STORE(header->seen_ns, now_ns);

    uint64_t blocked_ns = measure_blocked_ns(thread, wait, now_ns, &ended.ran_ns);
    thread->unrecorded_cpu_ns += ended.ran_ns;
    if (!blocked_ns && !ledger_wait_is_lock(wait->kind))
        return now_ns;
    if (entry->held_count && (blocked_ns || wait->kind == WAIT_SPIN))
        blame_end_wait(thread, wait, now_ns);
    ended.wait_ns = ledger_wait_kept_ns(header, wait->since_ns, now_ns);
    ended.blocked_ns = MIN(blocked_ns, ended.wait_ns);
    if (ended.wait_ns)
        record(thread, &ended);
    return now_ns;
}
