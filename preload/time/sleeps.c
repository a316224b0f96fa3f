#include "preload/time/sleeps.h"

#include "preload/sys/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_SLEEP_NS = 1200, /* two context switches take longer */
    UNSEEN_SLEEP_NS = 200000, /* a shorter gap between two calls is not worth a system call */
    LONGEST_PREEMPTION_NS = 20000000,
    CHECKS_IN_A_ROW = 4, /* the first audits the guesses, and the others renew the habits */
    BLOCKED_PER_BATCH = 64,
    BLOCKED_PER_DOUBT = 100,
    FREE_DOUBT_NS = 50000,
    MAX_RAN_NS = (1 << 24) - 1,
};

static void rebase(struct sleeps *sleeps, struct usage usage, uint64_t now_ns) {
    sleeps->usage = usage;
    sleeps->woke_ns = now_ns;
    sleeps->guessed_blocked_ns = 0;
}

void sleeps_init(struct sleeps *sleeps, uint64_t now_ns) {
    memset(sleeps, 0, sizeof(*sleeps));
    rebase(sleeps, sleeps_read_usage(true), now_ns);
    sleeps->last_call_ns = now_ns;
}

static struct habit *habit_of(struct sleeps *sleeps, uint32_t stack) {
    return &sleeps->habits[(stack * HASH_MULTIPLIER >> 32) % SLEEPS_HABITS];
}

static bool is_trusted(const struct habit *habit, uint32_t stack) {
    return habit->stack == stack && habit->streak == SLEEPS_TRUSTED_STREAK;
}

/* Returns the switches that no guess accounts for, which is below 0 if guessed sleeps did not happen. */
static long audit(struct sleeps *sleeps, long switches, long explained) {
    long surplus = switches - sleeps->usage.switches;
    long wrong = surplus < 0 ? -surplus : MAX(surplus - explained, 0);
    sleeps->doubt_ns += (uint64_t)MIN(wrong, (long)sleeps->guesses) * sleeps->longest_guess_ns;
    sleeps->guesses = sleeps->guessed_sleeps = sleeps->longest_guess_ns = 0;
    sleeps->usage.switches = switches;
    return surplus;
}

/* A child of vfork runs on its parent's state. */
static bool is_anothers(const struct sleeps *sleeps, struct usage usage) {
    return usage.cpu_ns < sleeps->usage.cpu_ns;
}

static OUT_OF_LINE void catch_up(struct sleeps *sleeps, uint64_t now_ns, bool after_gap, uint64_t *ran_ns) {
    struct usage usage = sleeps_read_usage(false);
    if (is_anothers(sleeps, usage) ||
        (audit(sleeps, usage.switches, after_gap) <= 0 && usage.switches != SWITCHES_UNKNOWN))
        return;
    usage = sleeps_read_usage(true);
    *ran_ns += sleeps->guessed_blocked_ns ? 0 : usage.cpu_ns - sleeps->usage.cpu_ns;
    rebase(sleeps, usage, now_ns);
}

/* Neither a sleep that no wrapper saw nor a wrong guess must decide about a call that has no habit. */
bool sleeps_begin(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t now_ns, uint64_t *ran_ns) {
    bool after_gap = now_ns > sleeps->last_call_ns + UNSEEN_SLEEP_NS;
    if (sort == CALL_LOCKS ||
        LIKELY(!after_gap && (!sleeps->guessed_sleeps || is_trusted(habit_of(sleeps, stack), stack))))
        return false;
    catch_up(sleeps, now_ns, after_gap, ran_ns);
    return true;
}

/* A long call may have been stopped or preempted, and says little about the brief ones. */
static void learn(struct habit *habit, uint32_t stack, uint64_t call_ns, bool slept) {
    if (habit->stack != stack)
        *habit = (struct habit){.stack = stack, .awake_below_ns = SLEEPS_BRIEF_ASLEEP_NS};
    if (call_ns >= SLEEPS_BRIEF_ASLEEP_NS)
        return;
    if (slept == (call_ns >= habit->awake_below_ns)) {
        habit->streak += habit->streak < SLEEPS_TRUSTED_STREAK;
        return;
    }
    habit->awake_below_ns = (uint32_t)(slept ? call_ns - call_ns / 4 : call_ns + 1);
    habit->streak = 0;
}

static bool may_guess(struct sleeps *sleeps, uint64_t call_ns, bool slept) {
    if (call_ns >= (slept ? SLEEPS_BRIEF_ASLEEP_NS : SLEEPS_BRIEF_AWAKE_NS) || sleeps->checks_due ||
        sleeps->doubt_ns > FREE_DOUBT_NS + sleeps->blocked_ns / BLOCKED_PER_DOUBT)
        return false;
    if (sleeps->guesses < SLEEPS_MAX_GUESSES &&
        sleeps->guessed_blocked_ns + (slept ? call_ns : 0) <= sleeps->blocked_ns / BLOCKED_PER_BATCH)
        return true;
    sleeps->checks_due = CHECKS_IN_A_ROW;
    return false;
}

static uint64_t less_work(const struct habit *habit, uint64_t call_ns) {
    return call_ns - MIN(habit->work_ns, call_ns - 1);
}

static struct sleep guess(struct sleeps *sleeps, const struct habit *habit, uint64_t call_ns, bool slept) {
    sleeps->guesses++;
    sleeps->longest_guess_ns = MAX(sleeps->longest_guess_ns, (uint32_t)call_ns);
    if (!slept)
        return (struct sleep){0};
    uint64_t blocked_ns = less_work(habit, call_ns);
    sleeps->guessed_sleeps++;
    sleeps->usage.switches++;
    sleeps->guessed_blocked_ns += blocked_ns;
    return (struct sleep){blocked_ns, habit->ran_ns, .is_guess = true};
}

/* No more than the thread has been off the CPU, less what the guesses took, so their error ends up here if it fits.
 * After a preemption that bound is loose, and the habit has to say how much of the call was work. */
static struct sleep measure(struct sleeps *sleeps, struct habit *habit, struct usage usage, uint64_t call_ns,
                            bool works) {
    struct sleep sleep = {call_ns, usage.cpu_ns - sleeps->usage.cpu_ns, false, usage.switches == SWITCHES_UNKNOWN};
    int64_t left_ns = (int64_t)(sleeps->last_call_ns - sleeps->woke_ns - sleep.ran_ns - sleeps->guessed_blocked_ns);
    bool was_preempted = usage.preemptions != sleeps->usage.preemptions;
    if (works && left_ns <= 0)
        sleep.blocked_ns = sleeps->guessed_blocked_ns > 0;
    else if (works)
        sleep.blocked_ns = MIN(was_preempted ? less_work(habit, call_ns) : call_ns, (uint64_t)left_ns);
    if (sleep.may_be_preemption && left_ns < SHORTEST_SLEEP_NS)
        sleep.blocked_ns = 0;
    if (sleeps->guessed_blocked_ns) {
        if (works && (left_ns < 0 || !was_preempted))
            sleeps->doubt_ns += (uint64_t)labs(left_ns - (int64_t)sleep.blocked_ns);
        sleep.ran_ns = habit->ran_ns;
    } else if (call_ns < SLEEPS_BRIEF_ASLEEP_NS) {
        if (!was_preempted)
            habit->work_ns = (uint32_t)((7 * (uint64_t)habit->work_ns + call_ns - sleep.blocked_ns) / 8);
        habit->ran_ns = MIN(sleep.ran_ns, MAX_RAN_NS);
    }
    rebase(sleeps, usage, sleeps->last_call_ns);
    return sleep;
}

static OUT_OF_LINE struct sleep check(struct sleeps *sleeps, uint32_t stack, uint64_t call_ns, bool works) {
    struct habit *habit = habit_of(sleeps, stack);
    struct usage usage = sleeps_read_usage(false);
    if (is_anothers(sleeps, usage))
        return (struct sleep){0};
    /* A guessed sleep that did not happen would hide this call's. A wait must not be lost that way. */
    bool may_be_hidden = sleeps->guessed_sleeps && usage.switches > sleeps->usage.switches - sleeps->guessed_sleeps &&
                         (!is_trusted(habit, stack) || call_ns >= LONGEST_PREEMPTION_NS ||
                          (call_ns >= habit->awake_below_ns && habit->awake_below_ns < SLEEPS_BRIEF_ASLEEP_NS));
    bool counted = audit(sleeps, usage.switches, 1) > 0;
    sleeps->checks_due -= sleeps->checks_due > 0;
    learn(habit, stack, call_ns, counted);
    if (usage.switches == SWITCHES_UNKNOWN)
        habit->streak = 0;
    else if (!counted && !may_be_hidden)
        return (struct sleep){0};
    return measure(sleeps, habit, usage, call_ns, works);
}

struct sleep sleeps_end(struct sleeps *sleeps, uint32_t stack, enum call_sort sort, uint64_t since_ns,
                        uint64_t now_ns) {
    struct habit *habit = habit_of(sleeps, stack);
    uint64_t call_ns = now_ns - since_ns;
    sleeps->last_call_ns = now_ns;
    if (call_ns < SHORTEST_SLEEP_NS) {
        learn(habit, stack, call_ns, false);
        return (struct sleep){0};
    }
    bool slept = call_ns >= habit->awake_below_ns;
    struct sleep sleep = sort != CALL_LOCKS && is_trusted(habit, stack) && may_guess(sleeps, call_ns, slept)
                             ? guess(sleeps, habit, call_ns, slept)
                             : check(sleeps, stack, call_ns, sort == CALL_WORKS);
    sleeps->blocked_ns += sleep.blocked_ns;
    return sleep;
}
