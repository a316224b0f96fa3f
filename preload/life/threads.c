#include "preload/life/threads.h"

#include "common/cpu_limits.h"
#include "common/task.h"
#include "common/text.h"
#include "preload/counters/counters.h"
#include "preload/heap/alloc_sampler.h"
#include "preload/heap/peak.h"
#include "preload/life/settings.h"
#include "preload/memory/census.h"
#include "preload/state/host.h"
#include "preload/sys/clock.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"
#include "preload/sys/slow_path.h"
#include "preload/time/cpu_sampler.h"
#include "preload/time/sleeps.h"
#include "preload/time/slices.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"
#include "preload/waits/waits.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    THREADS_NAMED = 1024,
    THREADS_ALWAYS_NAMED = 64,
    LARGE_LEDGER_CELLS = (32 << 20) / LEDGER_CELL_BYTES,
    EXTRA_FOR_ROUTINES = 256,
    MAX_CANDIDATES = 64,
};

static pthread_key_t end_key;
static bool has_end_key;

/* The latest to end comes first, since its memory is warm. */
LIST_HEAD(ended_threads, thread);

static WIPED struct {
    struct ended_threads ended;
    struct map ended_by_routine, by_handle, routine_frames, inherited;
    uint32_t entry_count;
    uint64_t adopted, branch;
} threads;

/* Spells this process's place in the tree of forks, so that under one seed no two children draw alike. */
static uint64_t fork_path;

void threads_note_fork(void) {
    __atomic_fetch_add(&fork_path, 1, __ATOMIC_RELAXED);
    if (settings.children && !self_is_late)
        census_note_fork();
}

bool threads_have_signal_stacks(void) {
    return settings.recording.events & (EVENT_CPU | EVENT_LEAKS) && !self_is_late;
}

struct thread *threads_first(void) {
    return LOAD(process.threads);
}

static uint64_t routine_key(const void *routine) {
    return ~(uintptr_t)routine;
}

static void keep_for_reuse(struct thread *thread) {
    struct ended_threads *alike = map_get(&threads.ended_by_routine, routine_key(thread->routine));
    if (!alike && (!(alike = arena_allocate(sizeof(*alike))) ||
                   !map_put(&threads.ended_by_routine, routine_key(thread->routine), alike)))
        return;
    LIST_INSERT_HEAD(alike, thread, ended_alike);
    LIST_INSERT_HEAD(&threads.ended, thread, ended);
}

/* A thread that never slept was in the run queue whenever it did not run, which spares a brief one the helper. */
static int64_t read_runqueue_ns(const struct thread *thread, int64_t cpu_ns) {
    struct rusage usage = {0};
    if (thread->is_seen_from_birth && !thread->sleeps.blocked_ns && SYS(getrusage, RUSAGE_THREAD, &usage) == 0 &&
        !usage.ru_nvcsw)
        return MAX((int64_t)(clock_now_ns() - thread->entry->start_ns) - cpu_ns, 0);
    return task_read_times(0, thread->tid).runqueue_ns;
}

static void end(struct thread *thread) {
    struct ledger_thread *entry = thread->entry;
    waits_close(thread, WAIT_ABANDONED);
    slices_add_gap(thread, clock_now_ns());
    peak_rest(thread);
    counters_end_thread(thread);
    SYS(prctl, PR_GET_NAME, entry->name);
    int64_t cpu_ns = (int64_t)clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t runqueue_ns = read_runqueue_ns(thread, cpu_ns);
    uint64_t end_ns = clock_now_ns();
    SLOW_PATH_SCOPE();
    entry->cpu_ns = cpu_ns;
    entry->runqueue_ns = runqueue_ns;
    cpu_limits_read_thread(0, entry);
    cpu_sampler_stop(thread);
    STORE(entry->end_ns, end_ns);
    keep_for_reuse(thread);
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
        local.gate = local.epoch;
    }
    signal_stack_end();
}

/* Setting a later key allocates, and once the library has left, glibc could not free that. */
void threads_init(void) {
    enum { KEYS_IN_DESCRIPTOR = 32 };
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0 && (!self_is_late || end_key < KEYS_IN_DESCRIPTOR);
}

static bool take_if_gone(struct thread *thread, int own_tid) {
    if (thread->tid != own_tid && SYS(tgkill, process.pid, thread->tid, 0) != -ESRCH)
        return false;
    LIST_REMOVE(thread, ended);
    LIST_REMOVE(thread, ended_alike);
    return true;
}

/* With `routine`, only a thread that started there will do. */
static struct thread *take_gone(const void *routine, int own_tid) {
    const struct ended_threads *list =
        routine ? map_get(&threads.ended_by_routine, routine_key(routine)) : &threads.ended;
    struct thread *thread = list ? LIST_FIRST(list) : NULL;
    for (unsigned tried = 0; thread && tried < MAX_CANDIDATES; tried++) {
        if (take_if_gone(thread, own_tid))
            return thread;
        thread = routine ? LIST_NEXT(thread, ended_alike) : LIST_NEXT(thread, ended);
    }
    return NULL;
}

static struct thread *make_state(void) {
    uintptr_t room = (uintptr_t)arena_allocate(sizeof(struct thread) + THREAD_PAGE_BYTES);
    struct thread *thread = (struct thread *)ROUND_UP(room, THREAD_PAGE_BYTES);
    if (thread)
        unwinder_init(&thread->unwinder, (uint32_t)settings.recording.depth);
    return thread;
}

static bool give_entry(struct thread *thread, uint64_t start_ns) {
    struct ledger_record head = {.kind = RECORD_THREAD, .thread = (uint16_t)threads.entry_count};
    uint32_t ref = threads.entry_count < LEDGER_MAX_THREADS ? ledger_add(head, sizeof(struct ledger_thread)) : 0;
    if (!ref)
        return false;
    threads.entry_count++;
    tally_reset(&thread->tallies, head.thread);
    thread->last_wait_row = NULL;
    thread->trail = NULL;
    if (thread->entry)
        memset(thread->foreign_hints, 0, sizeof(thread->foreign_hints));
    thread->sizes = NULL;
    thread->entry_ref = ref;
    counters_reset(&thread->counters);
    bool is_new = !thread->entry;
    STORE(thread->entry, ledger_at(ref));
    thread->entry->first_ns = start_ns;
    thread->entry->previous = ledger.header->last_thread;
    STORE(ledger.header->last_thread, ref);
    thread->slices.before = (struct slices_sums){0};
    if (is_new) {
        thread->next = process.threads;
        STORE(process.threads, thread);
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

static bool must_share(void) {
    return threads.entry_count >= (ledger.header->cells > LARGE_LEDGER_CELLS ? THREADS_ALWAYS_NAMED : THREADS_NAMED);
}

static struct thread *find_state(uint64_t start_ns, const void *routine, int tid) {
    struct thread *thread = NULL;
    if (must_share()) {
        thread = take_gone(routine, tid);
        if (!thread && threads.entry_count >= THREADS_NAMED + EXTRA_FOR_ROUTINES)
            thread = take_gone(NULL, tid);
        if (thread) {
            share_entry(thread->entry);
            return thread;
        }
    } else {
        thread = take_gone(NULL, tid);
    }
    thread = thread ?: make_state();
    return thread && give_entry(thread, start_ns) ? thread : NULL;
}

static void start_entry(struct ledger_thread *entry, int tid, uint64_t start_ns, bool from_birth) {
    entry->tid = tid;
    entry->count++;
    entry->start_ns = start_ns;
    entry->cpu_ns = entry->runqueue_ns = -1;
    if (!from_birth) {
        entry->base.cpu_ns -= (int64_t)clock_read_ns(clock_of_thread(tid));
        int64_t runqueue_ns = task_read_times(0, tid).runqueue_ns;
        entry->base.runqueue_ns -= MAX(runqueue_ns, 0);
    }
    STORE(entry->end_ns, 0);
}

static void name_routine(void *argument) {
    struct thread *thread = argument;
    uintptr_t address = (uintptr_t)thread->routine;
    struct object object;
    const struct module *module = objects_find(address, &object) ? modules_get(&object) : NULL;
    if (!module)
        return;
    uint64_t key = (uint64_t)(module->id + 1) << 40 | (address - module->bias);
    uint32_t frame = (uint32_t)(uintptr_t)map_get(&threads.routine_frames, key);
    if (!frame && (frame = stacks_add_frame(module->id, address - module->bias)))
        map_put(&threads.routine_frames, key, (void *)(uintptr_t)frame);
    thread->entry->routine = frame;
}

struct thread *threads_inherited(int tid) {
    return map_get(&threads.inherited, (uint64_t)tid);
}

struct thread *threads_inherit(int tid) {
    for (const struct thread *known = process.threads; known; known = known->next)
        if (known->tid == tid)
            return NULL;
    struct thread *thread = find_state(ledger.header->start_ns, NULL, 0);
    if (!thread || !map_put(&threads.inherited, (uint64_t)tid, thread))
        return NULL;
    start_entry(thread->entry, tid, ledger.header->start_ns, false);
    thread->entry->woke_ns = 0;
    thread->entry->is_inherited = true;
    thread->tid = tid;
    thread->random = clock_now_ns();
    if (settings.recording.events & EVENT_CPU)
        cpu_sampler_start(thread, (struct range){0});
    return thread;
}

static struct thread *take_state(uint64_t created_ns, const void *routine, int tid) {
    struct thread *thread = created_ns ? NULL : threads_inherited(tid);
    if (thread && !thread->entry->end_ns) {
        map_put(&threads.inherited, (uint64_t)tid, NULL);
        return thread;
    }
    uint64_t start_ns = created_ns ?: clock_now_ns();
    if ((thread = find_state(start_ns, routine, tid)))
        start_entry(thread->entry, tid, start_ns, created_ns);
    return thread;
}

void threads_adopt(uint64_t created_ns, const void *routine) {
    SLOW_PATH_SCOPE();
    /* A signal handler, or a sanitizer's start of the thread, may have made a wrapped call already. */
    if (local.image == process.image && local.thread) {
        local.thread->routine = routine ?: local.thread->routine;
        local.thread->unwinder.walker.stack = local.stack;
        return;
    }
    int tid = (int)SYS(gettid);
    uint64_t now_ns = clock_now_ns();
    struct thread *thread = local.thread = take_state(created_ns, routine, tid);
    local.image = process.image;
    if (!thread)
        return;
    if (range_contains(&host.main_stack, (uintptr_t)__builtin_frame_address(0)))
        local.stack = host.main_stack;
    SYS(prctl, PR_GET_NAME, thread->entry->name);
    local.entry = thread->entry;
    thread->tid = tid;
    thread->routine = routine;
    thread->is_seen_from_birth = created_ns;
    if (routine)
        slow_path_run(name_routine, thread);
    thread->causes = (struct causes){0};
    memset(&thread->channels, 0, sizeof(thread->channels));
    thread->refusal.row = NULL;
    local.epoch = local.gate = THREAD_NEW;
    frames_forget(thread->python);
    thread->entry->python_stack = 0;
    thread->last_block = NULL;
    thread->unrecorded_cpu_ns = 0;
    if (!threads.adopted)
        threads.branch = fork_path *= HASH_MULTIPLIER;
    thread->random = ((settings.seed ?: now_ns + (uint64_t)tid) ^ threads.branch) + (++threads.adopted << 40);
    thread->random = thread_random(thread);
    thread->unwinder.walker.stack = local.stack;
    if (threads_have_signal_stacks())
        signal_stack_begin();
    thread->handle = pthread_self();
    map_put(&threads.by_handle, thread->handle, thread);
    sleeps_init(&thread->sleeps, clock_now_ns());
    alloc_sampler_draw(thread);
    if (thread->entry->is_inherited)
        waits_close_inherited(thread);
    if (settings.recording.events & EVENT_CPU)
        cpu_sampler_start(thread, local.stack);
    if (has_end_key)
        pthread_setspecific(end_key, (void *)1);
}

void threads_rename(pthread_t handle, const char *name) {
    SLOW_PATH_SCOPE();
    struct thread *thread = map_get(&threads.by_handle, handle);
    if (thread && thread->handle == handle && !thread->entry->end_ns) {
        struct text text = TEXT_OVER(thread->entry->name);
        text_add_bytes(&text, name, strnlen(name, sizeof(thread->entry->name) - 1));
    }
}
