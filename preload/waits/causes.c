#include "preload/waits/causes.h"

#include "preload/locks/lock_groups.h"
#include "preload/locks/locks.h"
#include "preload/time/trail.h"

enum { MAX_ROWS = 1 << 14, TRAIL_MARGIN = 2 };

struct look {
    struct thread *thread;
    uint32_t group, cause_thread;
    uint64_t weight; /* how many waits this one stands for */
};

/* NULL past the limit on rows. The analyzer then estimates from the waker's totals. */
static struct causes_row *find_row(const struct look *look, uint32_t state, uint32_t cause_stack) {
    static WIPED uint32_t row_count;
    const struct causes_row key = {.head = {.kind = RECORD_CAUSES, .stack = look->thread->entry->wait.stack},
                                   .lock = look->group,
                                   .state = state,
                                   .cause_thread = look->cause_thread,
                                   .cause_stack = cause_stack};
    return tally_limited_row(&look->thread->tallies, &key.head, &row_count, MAX_ROWS);
}

static void charge(const struct look *look, uint32_t state, uint32_t cause_stack, uint64_t time_ns) {
    struct causes_row *row = time_ns ? find_row(look, state, cause_stack) : NULL;
    if (row)
        row->cause_ns += time_ns * look->weight;
}

static void add_samples(const struct look *look, uint64_t since_ns, uint64_t until_ns) {
    const struct trail *trail = trail_of(look->cause_thread - 1);
    for (uint32_t i = 0, count = trail ? MIN(LOAD(trail->sample_count), TRAIL_SAMPLES) : 0; i < count; i++) {
        uint64_t time_ns = PEEK(trail->samples[i].time_ns);
        struct causes_row *row =
            time_ns > since_ns && time_ns < until_ns ? find_row(look, WAIT_NONE, PEEK(trail->samples[i].stack)) : NULL;
        if (row)
            row->samples += look->weight;
    }
}

void causes_add_cpu_samples(struct thread *thread, uint32_t group, uint32_t holder, uint64_t since_ns,
                            uint64_t until_ns) {
    if (holder)
        add_samples(&(struct look){thread, group, holder, 1}, since_ns, until_ns);
}

static uint64_t overlap_ns(const struct trail_wait *wait, uint64_t since_ns, uint64_t until_ns) {
    int64_t time_ns = (int64_t)(MIN(wait->until_ns, until_ns) - MAX(wait->since_ns, since_ns));
    return (uint64_t)MAX(time_ns, 0);
}

/* After the signal, only a wait with a lock held counts against the waker: a condition's waiter needs that mutex.
 * What lies before the trail goes to the waker with no stack. */
static void divide(const struct look *look, const struct waker *waker, uint64_t since_ns, uint64_t until_ns) {
    const struct trail *trail = trail_of(waker->thread - 1);
    uint64_t signal_ns = MIN(MAX(waker->time_ns, since_ns), until_ns);
    uint64_t ran_ns = signal_ns - since_ns;
    uint64_t late_ns = until_ns - signal_ns;
    uint32_t count = trail ? LOAD(trail->wait_count) : 0;
    for (uint32_t back = 0; back < MIN(count, TRAIL_WAITS - TRAIL_MARGIN); back++) {
        struct trail_wait wait = trail->waits[(count - back) % TRAIL_WAITS];
        if (wait.until_ns <= since_ns)
            break;
        uint64_t before_ns = MIN(overlap_ns(&wait, since_ns, signal_ns), ran_ns);
        uint64_t after_ns = wait.holding ? MIN(overlap_ns(&wait, signal_ns, until_ns), late_ns) : 0;
        charge(look, wait.kind, wait.stack, before_ns + after_ns);
        ran_ns -= before_ns;
        late_ns -= after_ns;
        if (back + 1 == TRAIL_WAITS - TRAIL_MARGIN && wait.since_ns > since_ns) {
            uint64_t unknown_ns = MIN(wait.since_ns - since_ns, ran_ns);
            charge(look, WAIT_NONE, MARKER_UNKNOWN, unknown_ns);
            ran_ns -= unknown_ns;
        }
    }
    charge(look, WAIT_NONE, waker->stack, ran_ns);
    charge(look, WAIT_HAND_OFF, MARKER_HAND_OFF, late_ns);
    add_samples(look, since_ns, signal_ns);
}

static uint64_t start_of_retries(const struct thread *thread, uint64_t since_ns) {
    return causes_is_retry(thread, since_ns) ? thread->causes.timeouts.since_ns : since_ns;
}

void causes_note_timeout(struct thread *thread, uint64_t since_ns, uint64_t until_ns) {
    thread->causes.timeouts.since_ns = start_of_retries(thread, since_ns);
    thread->causes.timeouts.until_ns = until_ns;
    thread->causes.timeouts.stack = thread->entry->wait.stack;
}

void causes_look_back_slowly(struct thread *thread, const struct waker *waker, uint32_t kind, uint64_t since_ns,
                             uint64_t until_ns) {
    struct causes *causes = &thread->causes;
    const struct ledger_wait *wait = &thread->entry->wait;
    since_ns = start_of_retries(thread, since_ns);
    causes->timeouts.stack = 0;
    causes->unexamined_ns %= CAUSES_EVERY_NS;
    if (causes->object.address != wait->address || causes->object.stack != wait->stack) {
        causes->object.address = wait->address;
        causes->object.stack = wait->stack;
        causes->object.group =
            kind == WAIT_BARRIER ? 0 : locks_group_of_object(thread, wait->address, kind, wait->stack);
    }
    causes->taken = wait->address;
    uint64_t wait_ns = MAX(until_ns - since_ns, 1);
    /* The time that is left over is as good as a random number, and rounds the weight without bias. */
    uint64_t weight = wait_ns < CAUSES_EVERY_NS ? (CAUSES_EVERY_NS + causes->unexamined_ns % wait_ns) / wait_ns : 1;
    struct look look = {thread, causes->object.group, waker->thread, weight};
    struct causes_row *row = find_row(&look, WAIT_HAND_OFF, MARKER_HAND_OFF);
    if (row)
        row->count++;
    if (look.group)
        histogram_add_shared(&lock_groups_at(look.group)->wait_histogram, wait_ns, look.weight);
    if (waker->thread)
        divide(&look, waker, since_ns, until_ns);
}

void causes_note_release(struct thread *thread, uint32_t stack) {
    const struct releases_row key = {.head = {.kind = RECORD_RELEASES, .stack = thread->causes.object.stack},
                                     .lock = thread->causes.object.group,
                                     .release_stack = stack};
    struct releases_row *row = tally_row(&thread->tallies, &key.head, true);
    thread->causes.taken = 0;
    if (row)
        row->count++;
}
