/* The locks that a thread holds, and the blame for others' waits. The caller holds the thread's gate.
 *
 * A contended lock keeps the integral of its waiters over time as `base + waiters * now`, in one word, so that an
 * arrival or a departure is one atomic add. Whoever holds the lock takes what the integral gains meanwhile: at the
 * stack where it blocks, else where it unlocks. Readers share theirs. So blame sums to the time waited.
 *
 * Timing a hold costs more than a brief hold itself. Once nearly all of a lock's holds are brief, a random one in about
 * 128 is timed and stands for the rest. The others are passed over unless their unlock has a sleeper to wake, so they
 * lie within a hand-off, and their part of the integral goes to that or to the next holder who is seen.
 *
 * This work is done while the lock is held, so around very brief holds waiters sleep where glibc's would have tried
 * again: fifty times as often, with two threads on one mutex. Moving it out is worse. Both threads then keep running,
 * and pass the mutex and its record between their CPUs at every hold, which takes two to three times as long. A count
 * for each thread in place of the record's wins only part of that back. */
#pragma once

#include "preload/locks/holds.h"
#include "preload/locks/locks.h"

/* What a release leaves to be recorded once the lock is free and must not be touched. */
struct release {
    const struct ledger_lock *lock; /* only until the unlock */
    struct hold hold;
    uint32_t group;
    int64_t blame_ns;
    uint64_t hold_ns, hold_weight;
};

void blame_enqueue(struct ledger_lock *lock, uint64_t now_ns, bool process_shared);
void blame_dequeue(struct ledger_lock *lock, uint64_t now_ns);

/* Notes that the thread now holds the lock. `now_ns` is the end of its wait for it, or 0 if there was none. */
void blame_acquire(struct thread *thread, struct lock_id id, uintptr_t address, bool shared, uint64_t now_ns);

/* Call it just before the real unlock, and blame_record_release after. `is_owner` says that the thread took the
 * lock itself, even if that was not seen. */
struct release blame_release(struct thread *thread, uintptr_t address, bool is_owner);
void blame_record_release(struct thread *thread, const struct caller *caller, const struct release *release);

/* Between the two, while the lock is still held: a waiter may look back before the holder runs again. */
void blame_log_release(struct thread *thread, const struct caller *caller, struct release *release);

/* In place of those three, for the thread's latest hold if nobody has ever waited for that lock. Else false. */
bool blame_try_release(struct thread *thread, uintptr_t address);

/* The thread's wait for a lock has ended. Returns the holder who had most of that stretch of it, and under a filter on
 * waits gives each its blame. */
struct holds_share blame_look_back(struct thread *thread, uint64_t since_ns, uint64_t until_ns, bool acquired);

/* A thread that holds locks enters a wait, and leaves one in which it was blocked. */
void blame_begin_wait(struct thread *thread, uint64_t now_ns);
void blame_end_wait(struct thread *thread, const struct ledger_wait *wait, uint64_t now_ns);

/* Whether the thread is known to hold this lock. */
bool blame_holds(const struct thread *thread, uintptr_t address);

/* The count goes first, so that a signal handler's own locks go above this one. */
INLINE struct ledger_held *blame_push(struct ledger_thread *entry, uintptr_t address, uint32_t ref) {
    struct ledger_held *held = &entry->held[entry->held_count++];
    BARRIER();
    held->address = address;
    held->lock = ref;
    held->shared = false;
    held->weight = 0;
    return held;
}
