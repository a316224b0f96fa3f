#include "preload/life/threads.h"

#include "common/task.h"
#include "common/text.h"
#include "preload/life/settings.h"
#include "preload/record/counters.h"
#include "preload/record/cpu_sampler.h"
#include "preload/record/host.h"
#include "preload/record/peak.h"
#include "preload/record/sampler.h"
#include "preload/record/waits.h"
#include "preload/sys/clock.h"
#include "preload/sys/cold.h"
#include "preload/sys/signal_stack.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>

enum { EXTRA_FOR_ROUTINES = 256, MAX_CANDIDATES = 64 };

static pthread_key_t end_key;
static bool has_end_key;

static WIPED struct {
    struct thread *first, *first_ended, *last_ended;
    uint32_t entry_count;
    uint64_t adopted, branch;
} threads;

/* Spells this process's place in the tree of forks, so that under one seed no two children draw alike. */
static uint64_t fork_path;

void threads_note_fork(void) {
    __atomic_fetch_add(&fork_path, 1, __ATOMIC_RELAXED);
}

bool threads_have_signal_stacks(void) {
    return settings.recording.events & (EVENT_CPU | EVENT_LEAKS);
}

struct thread *threads_first(void) {
    return LOAD(threads.first);
}

static void end(struct thread *thread) {
    struct ledger_thread *entry = thread->entry;
    waits_close(thread, WAIT_ABANDONED);
    peak_rest(thread);
    counters_end_thread(thread);
    SYS(prctl, PR_GET_NAME, entry->name);
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    task_read_times(0, entry);
    entry->cpu_ns = (int64_t)cpu_ns;
    COLD_SCOPE();
    cpu_sampler_stop(thread);
    STORE(entry->end_ns, clock_now_ns());
    thread->next_ended = NULL;
    *(threads.first_ended ? &threads.last_ended->next_ended : &threads.first_ended) = thread;
    threads.last_ended = thread;
}

/* The value counts the rounds of destructors, so that the host's have run first. The state stays the thread's until the
 * kernel says that it has gone, since glibc frees more after this. */
static void on_thread_end(void *value) {
    uintptr_t round = (uintptr_t)value;
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(end_key, (void *)(round + 1));
        return;
    }
    if (process.recording && local.image == process.image && local.thread) {
        local.gate = THREAD_BUSY;
        BARRIER();
        end(local.thread);
        BARRIER();
        local.gate = local.thread->epoch;
    }
    signal_stack_end();
}

void threads_init(void) {
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0;
}

/* With `routine`, only a thread that started there will do. */
static struct thread *take_gone(const void *routine) {
    struct thread *previous = NULL;
    struct thread *thread = threads.first_ended;
    for (unsigned tried = 0; thread && tried < MAX_CANDIDATES; previous = thread, thread = thread->next_ended) {
        if (routine && thread->routine != routine)
            continue;
        tried++;
        if (SYS(tgkill, process.pid, thread->tid, 0) != -ESRCH && thread->tid != SYS(gettid))
            continue;
        *(previous ? &previous->next_ended : &threads.first_ended) = thread->next_ended;
        threads.last_ended = thread == threads.last_ended ? previous : threads.last_ended;
        return thread;
    }
    return NULL;
}

static struct thread *make_state(void) {
    struct thread *thread = arena_allocate(sizeof(*thread));
    return thread && unwinder_init(&thread->unwinder, (uint32_t)settings.recording.depth) ? thread : NULL;
}

static bool give_entry(struct thread *thread, uint64_t start_ns) {
    struct ledger_record head = {.kind = RECORD_THREAD, .thread = (uint16_t)threads.entry_count};
    uint32_t ref = threads.entry_count < LEDGER_MAX_THREADS ? ledger_add(head, sizeof(struct ledger_thread)) : 0;
    if (!ref)
        return false;
    threads.entry_count++;
    tally_reset(&thread->tallies, head.thread);
    if (thread->entry)
        memset(thread->foreign_hints, 0, sizeof(thread->foreign_hints));
    thread->sizes = NULL;
    thread->entry_ref = ref;
    counters_reset(&thread->counters);
    bool is_new = !thread->entry;
    STORE(thread->entry, ledger_at(ref));
    thread->entry->first_ns = start_ns;
    if (is_new) {
        thread->next = threads.first;
        STORE(threads.first, thread);
    }
    return true;
}

static void share_entry(struct ledger_thread *entry) {
    entry->base.lifetime_ns += (int64_t)(entry->end_ns - entry->start_ns);
    entry->base.cpu_ns += MAX(entry->cpu_ns, 0);
    entry->base.runqueue_ns += MAX(entry->runqueue_ns, 0);
    entry->held_count = 0;
    ledger_lose(LOST_THREADS);
}

static struct thread *find_state(uint64_t start_ns, const void *routine) {
    struct thread *thread = NULL;
    if (threads.entry_count >= THREADS_NAMED) {
        thread = take_gone(routine);
        if (!thread && threads.entry_count >= THREADS_NAMED + EXTRA_FOR_ROUTINES)
            thread = take_gone(NULL);
        if (thread) {
            share_entry(thread->entry);
            return thread;
        }
    } else {
        thread = take_gone(NULL);
    }
    thread = thread ?: make_state();
    return thread && give_entry(thread, start_ns) ? thread : NULL;
}

static void start_entry(struct ledger_thread *entry, int tid, uint64_t start_ns, bool from_birth) {
    entry->tid = tid;
    entry->count++;
    entry->start_ns = start_ns;
    entry->cpu_ns = entry->runqueue_ns = -1;
    SYS(prctl, PR_GET_NAME, entry->name);
    if (!from_birth) {
        int64_t cpu_ns = (int64_t)clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        task_read_times(0, entry);
        entry->base.cpu_ns -= cpu_ns;
        entry->base.runqueue_ns -= MAX(entry->runqueue_ns, 0);
        entry->cpu_ns = entry->runqueue_ns = -1;
    }
    STORE(entry->end_ns, 0);
}

void threads_adopt(uint64_t created_ns, const void *routine) {
    COLD_SCOPE();
    /* A signal handler, or a sanitizer's start of the thread, may have made a wrapped call already. */
    if (local.image == process.image && local.thread) {
        local.thread->routine = routine ?: local.thread->routine;
        local.thread->unwinder.walker.stack = local.stack;
        return;
    }
    int tid = (int)SYS(gettid);
    uint64_t now_ns = clock_now_ns();
    struct thread *thread = local.thread = find_state(created_ns ?: now_ns, routine);
    local.image = process.image;
    if (!thread)
        return;
    if (range_contains(&host.main_stack, (uintptr_t)__builtin_frame_address(0)))
        local.stack = host.main_stack;
    start_entry(thread->entry, tid, created_ns ?: now_ns, created_ns);
    local.entry = thread->entry;
    thread->tid = tid;
    thread->routine = routine;
    thread->epoch = local.gate = THREAD_NEW; /* never 0, which is a closed gate */
    thread->last_block = NULL;
    thread->unrecorded_cpu_ns = 0;
    if (!threads.adopted)
        threads.branch = fork_path *= HASH_MULTIPLIER;
    thread->random = ((settings.seed ?: now_ns + (uint64_t)tid) ^ threads.branch) + (++threads.adopted << 40);
    thread->random = thread_random(thread);
    thread->unwinder.walker.stack = local.stack;
    if (threads_have_signal_stacks())
        signal_stack_begin();
    STORE(thread->handle, pthread_self());
    waits_init_usage(thread);
    sampler_draw(thread);
    if (settings.recording.events & EVENT_CPU)
        cpu_sampler_start(thread);
    if (has_end_key)
        pthread_setspecific(end_key, (void *)1);
}

static struct thread *find_running(pthread_t handle) {
    for (struct thread *thread = threads_first(); thread; thread = thread->next)
        if (PEEK(thread->handle) == handle && !PEEK(LOAD(thread->entry)->end_ns))
            return thread;
    return NULL;
}

void threads_rename(pthread_t handle, const char *name) {
    COLD_SCOPE();
    struct thread *thread = find_running(handle);
    if (thread) {
        struct text text = TEXT_OVER(thread->entry->name);
        text_add_bytes(&text, name, strnlen(name, sizeof(thread->entry->name) - 1));
    }
}

int threads_tid_of(pthread_t handle) {
    const struct thread *thread = find_running(handle);
    return thread ? thread->tid : 0;
}
