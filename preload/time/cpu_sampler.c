#include "preload/time/cpu_sampler.h"

#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"
#include "preload/time/history.h"
#include "preload/time/trail.h"
#include "preload/unwind/stacks.h"

#include <signal.h>
#include <time.h>

/* Apart from the thread's own walker and rows, so that a sample may interrupt a wrapper. */
struct cpu_sampler {
    struct walker walker;
    struct tallies tallies;
    uint32_t epoch;
    int timer;
    bool running;
};

static uint64_t period_ns(void) {
    return SECOND_NS / ledger.header->settings.cpu_hz;
}

static void record(struct thread *thread, const ucontext_t *context, uint64_t periods) {
    struct cpu_sampler *sampler = thread->cpu;
    if (sampler->epoch != process.epoch)
        walk_forget(&sampler->walker);
    sampler->epoch = process.epoch;
    uint32_t stack = walk_from(&sampler->walker, cpu_registers_of(context), false);
    if (interpreter_is_found())
        stack = frames_merge_sample(&thread->python, &sampler->walker, stack);
    uint32_t ref = tally_ref(&sampler->tallies, RECORD_CPU, stack);
    if (!ref || stacks_is_overflow(stack))
        ledger_lose(ref ? LOST_STACKS : LOST_SAMPLES);
    if (!ref)
        return;
    struct cpu_row *row = ledger_at(ref);
    row->samples += periods;
    row->cpu_ns += periods * period_ns();
    thread->slices.sampled_stack = stack;
    thread->slices.sampled_ns = clock_now_ns();
    trail_add_sample(thread, (struct trail_sample){thread->slices.sampled_ns, stack});
    history_note_time(0, thread->slices.sampled_ns);
}

static bool is_wanted(void) {
    const struct ledger_header *header = ledger.header;
    uint64_t now_ns = clock_now_ns();
    return !process.paused && !header->written && ledger_clamp_to_window(header, now_ns) == now_ns;
}

/* A thread that was inherited does not know its state yet. The signal may be one of an earlier image's. */
static struct thread *find_sampled(const void *state) {
    struct thread *thread = local.image == process.image ? local.thread : LOAD(process.threads);
    while (local.image != process.image && thread && (thread != state || thread->tid != SYS(gettid)))
        thread = thread->next;
    return thread == state ? thread : NULL;
}

void cpu_sampler_take(const siginfo_t *info, const ucontext_t *context) {
    struct thread *thread = process.recording ? find_sampled(info->si_value.sival_ptr) : NULL;
    if (!thread || !thread->cpu || !is_wanted())
        return;
    if (slow_path_holds_lock()) { /* only where signals cannot be blocked */
        ledger_lose(LOST_SAMPLES);
        return;
    }
    uint32_t gate = local.gate;
    local.gate = THREAD_BUSY;
    BARRIER();
    /* The kernel looks at CPU timers only at its ticks, and counts the periods that passed meanwhile. */
    record(thread, context, 1 + (uint64_t)info->si_overrun);
    BARRIER();
    local.gate = gate;
}

void cpu_sampler_start(struct thread *thread, struct range stack) {
    cpu_sampler_stop(thread);
    struct cpu_sampler *sampler = thread->cpu = thread->cpu ?: arena_allocate(sizeof(*sampler));
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = LEDGER_SAMPLE_SIGNAL, .sigev_value.sival_ptr = thread};
    event._sigev_un._tid = thread->tid;
    if (!sampler || !walk_init(&sampler->walker, (uint32_t)ledger.header->settings.depth) ||
        SYS(timer_create, clock_of_thread(thread->tid), &event, &sampler->timer) < 0) {
        ledger_lose(LOST_SAMPLES);
        return;
    }
    if (sampler->tallies.thread != thread->tallies.thread)
        tally_reset(&sampler->tallies, thread->tallies.thread);
    sampler->walker.stack = stack;
    walk_forget(&sampler->walker);
    sampler->running = true;
    /* A random first period gives a thread that runs for less than one its fair chance. But one that was inherited
     * asleep must get no signal on its way back into that call. */
    uint64_t first_ns = stack.end ? 1 + thread_random(thread) % period_ns() : period_ns();
    struct itimerspec periods = {clock_timespec(period_ns()), clock_timespec(first_ns)};
    SYS(timer_settime, sampler->timer, 0, &periods, NULL);
}

void cpu_sampler_stop(struct thread *thread) {
    if (thread->cpu && thread->cpu->running)
        SYS(timer_delete, thread->cpu->timer);
    if (thread->cpu)
        thread->cpu->running = false;
}
