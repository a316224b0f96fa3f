#include "preload/calls/lock.h"

#include "common/sys.h"
#include "preload/locks/orders.h"
#include "preload/python/interpreter.h"
#include "preload/state/host.h"
#include "preload/waits/channels.h"

typedef int lock_function(void *, long, long);

INLINE int forward(const struct caller *caller, const struct lock_call *call) {
    CALLER_FRAME_SCOPE(caller);
    return ((lock_function *)real_function(call->real))(call->lock, call->second, call->third);
}

static bool is_acquired(const struct lock_family *family, int result) {
    return result == 0 || family->has_no_result || (family->is_acquired && family->is_acquired(result));
}

/* With the lock-order event every lock needs a record, and the stack that took it. */
INLINE struct lock_id get_taken(struct thread *thread, const struct caller *caller, const void *lock,
                                enum wait_kind kind) {
    struct ledger_lock *hint = *locks_hint(thread, (uintptr_t)lock);
    if (LIKELY(locks_is_at(hint, (uintptr_t)lock) && hint->kind == kind) && !orders_are_recorded())
        return (struct lock_id){hint, hint->group};
    struct lock_id id = locks_get(thread, caller, (uintptr_t)lock, kind, orders_are_recorded());
    if (orders_are_recorded() && id.lock)
        STORE(id.lock->taken_at, thread_stack(thread, caller));
    return id;
}

static OUT_OF_LINE void note_use(const struct caller *caller, const struct lock_family *family, const void *lock) {
    uintptr_t *spare = family->spare_word_of && !host.watched_locks ? family->spare_word_of(lock) : NULL;
    GATE_SCOPE(GATE_LOCKS);
    if (thread && spare)
        orders_note_use(thread, caller, (uintptr_t)lock, family->kind, spare);
}

static OUT_OF_LINE void note_request(const struct caller *caller, const void *lock, enum wait_kind kind, bool shared) {
    GATE_SCOPE(GATE_LOCKS);
    if (thread && thread->entry->held_count)
        orders_note_request(thread, locks_get(thread, caller, (uintptr_t)lock, kind, true),
                            thread_stack(thread, caller), shared);
}

void lock_note_acquired(const struct caller *caller, const struct lock_family *family, const void *lock,
                        uint64_t now_ns) {
    if (orders_are_recorded())
        note_use(caller, family, lock);
    GATE_SCOPE(GATE_LOCKS);
    if (!thread)
        return;
    struct lock_id id = get_taken(thread, caller, lock, family->kind);
    bool again = family->is_reentered && family->is_reentered(lock);
    lock_record(thread, id, (uintptr_t)lock, family->shared, again ? ACQUIRED_AGAIN : ACQUIRED, now_ns);
}

void lock_begin_wait(struct wait *wait, const struct caller *caller, const struct lock_family *family,
                     const void *lock) {
    GATE_SCOPE(GATE_LOCKS);
    if (!thread)
        return;
    struct lock_id id = locks_get(thread, caller, (uintptr_t)lock, family->kind, true);
    struct ledger_wait what = {.kind = family->kind, .lock_group = id.group, .address = (uintptr_t)lock};
    what.owner_tid = family->owner_of ? family->owner_of(lock) : 0;
    bool process_shared = family->is_process_shared && family->is_process_shared(lock);
    if (process_shared)
        what.channel = (uint32_t)what.owner_tid < FIRST_OBJECT_CHANNEL && what.owner_tid ? (uint32_t)what.owner_tid
                                                                                         : channels_of_address(lock);
    wait_open(wait, thread, caller, what, (struct waiting){.lock = id.lock, .process_shared = process_shared});
}

int lock_wait(const struct caller *caller, const struct lock_family *family, const struct lock_call *call) {
    WAIT_DECLARE();
    if (!interpreter_is_in_gil((uintptr_t)call->lock))
        lock_begin_wait(&wait, caller, family, call->lock);
    int result = forward(caller, call);
    wait.outcome = is_acquired(family, result) ? WAIT_DONE : WAIT_ABANDONED;
    uint64_t now_ns = wait_end(&wait);
    if (is_acquired(family, result))
        lock_note_acquired(caller, family, call->lock, now_ns);
    return result;
}

static bool is_recorded(void) {
    if (gate_is_open(GATE_LOCKS))
        return true;
    GATE_SCOPE(GATE_LOCKS);
    return thread;
}

static int acquire(const struct caller *caller, const struct lock_family *family, const struct lock_call *call) {
    if (!is_recorded())
        return forward(caller, call);
    /* A race detector leaves a lock that was only tried out of its search for deadlocks. */
    if (UNLIKELY(host.watched_locks))
        return family->looks_busy(call->lock) ? lock_wait(caller, family, call) : lock_try(caller, family, call);
    int result = family->attempt(call->lock);
    if (result == family->busy)
        return lock_wait(caller, family, call);
    if (!is_acquired(family, result))
        return lock_try(caller, family, call); /* an error, which the real call has its own words for */
    lock_note_acquired(caller, family, call->lock, 0);
    return result;
}

int lock_acquire(const struct caller *caller, const struct lock_family *family, const struct lock_call *call) {
    if (orders_are_recorded()) {
        note_use(caller, family, call->lock);
        note_request(caller, call->lock, family->kind, family->shared);
    }
    return acquire(caller, family, call);
}

int lock_acquire_until(const struct caller *caller, const struct lock_family *family, const struct lock_call *call,
                       clockid_t clock, const struct timespec *until) {
    bool valid = (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until && (uint64_t)until->tv_nsec < SECOND_NS;
    return valid ? acquire(caller, family, call) : lock_try(caller, family, call);
}

int lock_try(const struct caller *caller, const struct lock_family *family, const struct lock_call *call) {
    int result = forward(caller, call);
    if (is_acquired(family, result))
        lock_note_acquired(caller, family, call->lock, 0);
    return result;
}

static struct release begin_release(const struct caller *caller, const void *lock, int (*owner_of)(const void *)) {
    if (!process.recording || !(ledger.header->settings.events & EVENT_LOCKS))
        return (struct release){0};
    GATE_SCOPE(GATE_ALWAYS);
    if (!thread)
        return (struct release){0};
    orders_note_sharing();
    /* A lock that was taken in a pause is in no list of holds, but has not been handed over. */
    int owner_tid = owner_of ? owner_of(lock) : 0;
    bool may_be_unseen = process.was_paused || ledger_has_window(ledger.header) || !(process.events & EVENT_LOCKS);
    struct release release =
        blame_release(thread, (uintptr_t)lock, owner_tid ? owner_tid == thread->tid : may_be_unseen);
    blame_log_release(thread, caller, &release);
    return release;
}

static void record_release(const struct caller *caller, const struct release *release) {
    if (release->blame_ns <= 0 && !release->hold_weight)
        return;
    GATE_SCOPE(GATE_ALWAYS);
    if (thread)
        blame_record_release(thread, caller, release);
}

INLINE bool release_uncontended(const void *lock) {
    if (!gate_is_open(GATE_LOCKS))
        return false;
    orders_note_sharing();
    bool is_released = blame_try_release(gate_pass(), (uintptr_t)lock);
    gate_leave();
    return is_released;
}

int lock_release(const struct caller *caller, const struct real *real, void *lock, int (*owner_of)(const void *)) {
    if (LIKELY(release_uncontended(lock)))
        return forward(caller, &(struct lock_call){real, lock, 0, 0});
    struct release release = begin_release(caller, lock, owner_of);
    int result = forward(caller, &(struct lock_call){real, lock, 0, 0});
    record_release(caller, &release);
    return result;
}

bool lock_note_released(const struct caller *caller, const void *lock) {
    bool held =
        process.recording && local.image == process.image && local.thread && blame_holds(local.thread, (uintptr_t)lock);
    struct release release = held ? begin_release(caller, lock, NULL) : (struct release){0};
    record_release(caller, &release);
    return held;
}

void lock_note_regained(const struct caller *caller, const void *lock) {
    if (orders_are_recorded())
        note_request(caller, lock, WAIT_MUTEX, false);
    GATE_SCOPE(GATE_LOCKS);
    if (!thread)
        return;
    lock_record(thread, get_taken(thread, caller, lock, WAIT_MUTEX), (uintptr_t)lock, false, REGAINED, 0);
}

int lock_initialise(const struct caller *caller, enum wait_kind kind, const struct lock_call *call) {
    int result = forward(caller, call);
    GATE_SCOPE(GATE_LOCKS);
    if (thread && result == 0)
        locks_begin(thread, caller, (uintptr_t)call->lock, kind);
    return result;
}

int lock_destroy(const struct real *real, void *lock) {
    if (process.recording)
        locks_end((uintptr_t)lock);
    return ((lock_function *)real_function(real))(lock, 0, 0);
}
