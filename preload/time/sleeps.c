#include "preload/time/sleeps.h"

#include "preload/sys/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_SLEEP_NS = 1200, /* two context switches take longer */
    UNSEEN_SLEEP_NS = 200000, /* a shorter gap between two calls is not worth a system call */
    LONGEST_PREEMPTION_NS = 20000000,
    CHECKS_IN_A_ROW = 4, /* the first checks the guesses, and the others train the predictors */
    BLOCKED_PER_BATCH = 64,
    BLOCKED_PER_ERROR = 100,
    FREE_ERROR_NS = 50000,
    MISSED_PER_CORRECTION = 32,
    WORK_PER_CORRECTION = 4,
    MAX_RAN_NS = (1 << 24) - 1,
};

_Static_assert(SLEEPS_BRIEF_ASLEEP_NS < 1 << 20, "a predictor's lengths fit");

static void rebase(struct sleeps *sleeps, struct usage usage, uint64_t now_ns) {
    sleeps->usage = usage;
    sleeps->woke_ns = now_ns;
    sleeps->guessed_blocked_ns = sleeps->guessed_calls_ns = 0;
}

void sleeps_init(struct sleeps *sleeps, uint64_t now_ns) {
    memset(sleeps, 0, sizeof(*sleeps));
    rebase(sleeps, sleeps_read_usage(true), now_ns);
    sleeps->last_call_ns = now_ns;
}

static bool is_trusted(const struct predictor *predictor, uint32_t stack) {
    return predictor->stack == stack && predictor->hits == SLEEPS_TRUSTED_HITS;
}

/* Returns the switches that no guess accounts for, which is below 0 if guessed sleeps did not happen. */
static long check_guesses(struct sleeps *sleeps, long switches, long explained) {
    long surplus = switches - sleeps->usage.switches;
    long wrong = MIN(surplus < 0 ? -surplus : MAX(surplus - explained, 0), (long)sleeps->guesses);
    sleeps->error_bound_ns[surplus < 0] += (uint64_t)wrong * sleeps->longest_guess_ns[surplus < 0];
    sleeps->guesses = sleeps->guessed_sleeps = sleeps->longest_guess_ns[false] = sleeps->longest_guess_ns[true] = 0;
    sleeps->usage.switches = switches;
    return surplus;
}

/* A child of vfork runs on its parent's state. */
static bool is_of_other_thread(const struct sleeps *sleeps, struct usage usage) {
    return usage.cpu_ns < sleeps->usage.cpu_ns;
}

static OUT_OF_LINE void catch_up(struct sleeps *sleeps, uint64_t now_ns, bool after_gap, uint64_t *ran_ns) {
    struct usage usage = sleeps_read_usage(false);
    if (is_of_other_thread(sleeps, usage) ||
        (check_guesses(sleeps, usage.switches, after_gap) <= 0 && usage.switches != SWITCHES_UNKNOWN))
        return;
    usage = sleeps_read_usage(true);
    *ran_ns += sleeps->guessed_blocked_ns ? 0 : usage.cpu_ns - sleeps->usage.cpu_ns;
    rebase(sleeps, usage, now_ns);
}

/* Neither a sleep that no wrapper saw nor a wrong guess must decide about a call that has no predictor. */
bool sleeps_begin(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t now_ns, uint64_t *ran_ns) {
    bool after_gap = now_ns > sleeps->last_call_ns + UNSEEN_SLEEP_NS;
    if (sort == CALL_LOCKS ||
        LIKELY(!after_gap && (!sleeps->guessed_sleeps || is_trusted(sleeps_predictor(sleeps, stack), stack))))
        return false;
    catch_up(sleeps, now_ns, after_gap, ran_ns);
    return true;
}

/* A long call may have been stopped or preempted, and says little about the brief ones. A bound advances by at most a
 * factor of two, so that one odd call does not carry it far. */
static void learn(struct predictor *predictor, uint32_t stack, uint64_t call_ns, bool slept) {
    if (predictor->stack != stack)
        *predictor = (struct predictor){
            .stack = stack, .awake_below_ns = SHORTEST_SLEEP_NS, .asleep_from_ns = SLEEPS_BRIEF_ASLEEP_NS};
    if (call_ns >= SLEEPS_BRIEF_ASLEEP_NS)
        return;
    uint64_t awake_ns = predictor->awake_below_ns;
    uint64_t asleep_ns = predictor->asleep_from_ns;
    bool is_miss = slept ? call_ns < awake_ns : call_ns >= asleep_ns;
    predictor->hits = is_miss ? 0 : MIN(predictor->hits + 1, SLEEPS_TRUSTED_HITS);
    if (is_miss && slept)
        predictor->awake_below_ns = MAX(call_ns / 2, (uint64_t)SHORTEST_SLEEP_NS);
    else if (is_miss)
        predictor->asleep_from_ns = MIN(call_ns * 2, (uint64_t)SLEEPS_BRIEF_ASLEEP_NS);
    else if (slept && call_ns < asleep_ns)
        predictor->asleep_from_ns = MAX(MAX(call_ns - call_ns / 4, asleep_ns / 2), awake_ns);
    else if (!slept && call_ns >= awake_ns)
        predictor->awake_below_ns = MIN(MIN(call_ns + call_ns / 4, awake_ns * 2), asleep_ns);
}

static bool may_guess(struct sleeps *sleeps, const struct predictor *predictor, uint64_t call_ns, bool slept) {
    uint64_t error_ns = sleeps->error_bound_ns[slept] + (uint64_t)labs(sleeps->missed_ns);
    bool is_brief = slept ? call_ns < SLEEPS_BRIEF_ASLEEP_NS
                          : call_ns < predictor->awake_below_ns && call_ns < SLEEPS_BRIEF_AWAKE_NS;
    if (!is_brief || sleeps->checks_due || error_ns > FREE_ERROR_NS + sleeps->blocked_ns / BLOCKED_PER_ERROR)
        return false;
    if (sleeps->guesses_since_training < SLEEPS_MAX_GUESSES)
        return !slept || sleeps->guessed_blocked_ns + call_ns <= sleeps->blocked_ns / BLOCKED_PER_BATCH;
    sleeps->guesses_since_training = 0;
    sleeps->checks_due = CHECKS_IN_A_ROW;
    return false;
}

static uint64_t less_work(const struct predictor *predictor, uint64_t call_ns) {
    return call_ns - MIN((uint64_t)predictor->work_ns, call_ns - 1);
}

/* The kernel gives CPU time in microseconds, so `work_ns` is a little off, and the same way for a whole batch. Later
 * guesses make up for it, each by no more than such a bias can explain. */
static uint64_t correct(struct sleeps *sleeps, uint64_t blocked_ns, uint64_t call_ns) {
    int64_t most_ns = (int64_t)MIN((call_ns - blocked_ns) / WORK_PER_CORRECTION, blocked_ns / 2);
    int64_t change_ns = MAX(MIN(sleeps->missed_ns / MISSED_PER_CORRECTION, most_ns), -most_ns);
    sleeps->missed_ns -= change_ns;
    return blocked_ns + (uint64_t)change_ns;
}

static struct sleep guess(struct sleeps *sleeps, const struct predictor *predictor, uint64_t call_ns, bool slept) {
    sleeps->guesses++;
    sleeps->guesses_since_training++;
    sleeps->guessed_calls_ns += call_ns;
    sleeps->longest_guess_ns[slept] = MAX(sleeps->longest_guess_ns[slept], (uint32_t)call_ns);
    if (!slept)
        return (struct sleep){0};
    uint64_t blocked_ns = less_work(predictor, call_ns);
    sleeps->guessed_sleeps++;
    sleeps->usage.switches++;
    sleeps->guessed_blocked_ns += blocked_ns;
    return (struct sleep){correct(sleeps, blocked_ns, call_ns), predictor->ran_ns, .is_guess = true};
}

/* The blocked time is at most the thread's time off the CPU, less what the guesses have claimed, so this call absorbs
 * their error where it can. After a preemption that bound is loose, and the predictor says how much of the call was
 * work. */
static struct sleep measure(struct sleeps *sleeps, struct predictor *predictor, struct usage usage, uint64_t call_ns,
                            bool works) {
    struct sleep sleep = {call_ns, usage.cpu_ns - sleeps->usage.cpu_ns, false, usage.switches == SWITCHES_UNKNOWN};
    int64_t left_ns = (int64_t)(sleeps->last_call_ns - sleeps->woke_ns - sleep.ran_ns - sleeps->guessed_blocked_ns);
    bool was_preempted = usage.preemptions != sleeps->usage.preemptions;
    if (works && left_ns <= 0)
        sleep.blocked_ns = sleeps->guessed_blocked_ns > 0;
    else if (works)
        sleep.blocked_ns = MIN(was_preempted ? less_work(predictor, call_ns) : call_ns, (uint64_t)left_ns);
    if (sleep.may_be_preemption && left_ns < SHORTEST_SLEEP_NS)
        sleep.blocked_ns = 0;
    if (sleeps->guessed_blocked_ns) {
        /* The guesses cannot have missed more than the rest of their calls. */
        if (works && (left_ns < 0 || !was_preempted))
            sleeps->missed_ns += MIN(left_ns - (int64_t)sleep.blocked_ns,
                                     (int64_t)(sleeps->guessed_calls_ns - sleeps->guessed_blocked_ns));
        sleep.ran_ns = predictor->ran_ns;
    } else if (call_ns < SLEEPS_BRIEF_ASLEEP_NS) {
        if (!was_preempted)
            predictor->work_ns = (7 * (uint64_t)predictor->work_ns + call_ns - sleep.blocked_ns) / 8;
        predictor->ran_ns = MIN(sleep.ran_ns, MAX_RAN_NS);
    }
    rebase(sleeps, usage, sleeps->last_call_ns);
    return sleep;
}

static OUT_OF_LINE struct sleep check(struct sleeps *sleeps, uint32_t stack, uint64_t call_ns, bool works) {
    struct predictor *predictor = sleeps_predictor(sleeps, stack);
    struct usage usage = sleeps_read_usage(false);
    if (is_of_other_thread(sleeps, usage))
        return (struct sleep){0};
    /* A guessed sleep that did not happen would hide this call's. A wait must not be lost that way. */
    bool may_be_hidden = sleeps->guessed_sleeps && usage.switches > sleeps->usage.switches - sleeps->guessed_sleeps &&
                         (!is_trusted(predictor, stack) || call_ns >= LONGEST_PREEMPTION_NS ||
                          (call_ns >= predictor->asleep_from_ns && predictor->asleep_from_ns < SLEEPS_BRIEF_ASLEEP_NS));
    bool counted = check_guesses(sleeps, usage.switches, 1) > 0;
    sleeps->checks_due -= sleeps->checks_due > 0;
    learn(predictor, stack, call_ns, counted);
    if (usage.switches == SWITCHES_UNKNOWN)
        predictor->hits = 0;
    else if (!counted && !may_be_hidden)
        return (struct sleep){0};
    return measure(sleeps, predictor, usage, call_ns, works);
}

struct sleep sleeps_end(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t since_ns,
                        uint64_t now_ns) {
    struct predictor *predictor = sleeps_predictor(sleeps, stack);
    uint64_t call_ns = now_ns - since_ns;
    sleeps->last_call_ns = now_ns;
    if (call_ns < SHORTEST_SLEEP_NS) {
        if (!is_trusted(predictor, stack))
            learn(predictor, stack, call_ns, false);
        return (struct sleep){0};
    }
    bool slept = call_ns >= predictor->asleep_from_ns;
    struct sleep sleep =
        sort != CALL_LOCKS && is_trusted(predictor, stack) && may_guess(sleeps, predictor, call_ns, slept)
            ? guess(sleeps, predictor, call_ns, slept)
            : check(sleeps, stack, call_ns, sort == CALL_WORKS);
    sleeps->blocked_ns += sleep.blocked_ns;
    return sleep;
}
