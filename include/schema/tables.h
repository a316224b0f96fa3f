/* The profile's tables. From these lists come each table's row in the ledger, its JSON, the reader's checks and the
 * analyzer's row. A stored name never changes, and a column that an older profile lacks reads as zero or none.
 *
 * Every row begins with a thread and a stack. A KEY tells rows of one thread and stack apart, and has one of the types
 * below, each at most once. An AMOUNT is never negative. */
#pragma once

#include <stdint.h>

#define SCHEMA_TABLES(TABLE)                                                                                           \
    TABLE(HEAP, heap)                                                                                                  \
    TABLE(LEAKS, leaks)                                                                                                \
    TABLE(MAPPINGS, mappings)                                                                                          \
    TABLE(WAITS, waits)                                                                                                \
    TABLE(BLAME, blame)                                                                                                \
    TABLE(CPU, cpu)                                                                                                    \
    TABLE(POOLS, pools)                                                                                                \
    TABLE(WALL, wall)                                                                                                  \
    TABLE(CAUSES, causes)                                                                                              \
    TABLE(RELEASES, releases)                                                                                          \
    TABLE(CHANNELS, channels)                                                                                          \
    TABLE(LOST_MAPPINGS, lost_mappings)                                                                                \
    TABLE(RETAINED, retained)                                                                                          \
    TABLE(SIZES, sizes)                                                                                                \
    TABLE(LIFETIMES, lifetimes)                                                                                        \
    TABLE(FAILURES, failures)                                                                                          \
    TABLE(REGROWTH, regrowth)

// clang-format off
#define HEAP_COLUMNS(KEY, AMOUNT) \
    AMOUNT(alloc_count) AMOUNT(alloc_bytes) AMOUNT(live_count) AMOUNT(live_bytes) AMOUNT(peak_bytes) AMOUNT(temp_count)

/* `root` is the stack of the directly lost block that leads to these, if they are not lost directly themselves. If that
 * block is on a cycle, `cycle` numbers the set of stacks that form it, and `cycle_count` of these are on it too. */
#define LEAKS_COLUMNS(KEY, AMOUNT) KEY(root, STACK) KEY(cycle, NUMBER) AMOUNT(count) AMOUNT(bytes) AMOUNT(cycle_count)

/* Private anonymous mappings that nothing points to. */
#define LOST_MAPPINGS_COLUMNS(KEY, AMOUNT) AMOUNT(count) AMOUNT(bytes)

/* Reachable blocks, each at the stack of the outermost block that alone keeps it. */
#define RETAINED_COLUMNS(KEY, AMOUNT) AMOUNT(count) AMOUNT(bytes)

/* See preload/heap/block_stats.h. A `bucket` is a histogram's. The thread that frees a block writes its lifetime. */
#define SIZES_COLUMNS(KEY, AMOUNT) KEY(bucket, NUMBER) AMOUNT(count) AMOUNT(bytes)
#define LIFETIMES_COLUMNS(KEY, AMOUNT) KEY(bucket, NUMBER) KEY(allocating_thread, THREAD) AMOUNT(count) AMOUNT(time_ns)

/* Calls of realloc that grew a block by little. */
#define REGROWTH_COLUMNS(KEY, AMOUNT) AMOUNT(count) AMOUNT(moves) AMOUNT(copied_bytes) AMOUNT(added_bytes)

#define MAPPINGS_COLUMNS(KEY, AMOUNT) AMOUNT(map_count) AMOUNT(mapped_bytes) AMOUNT(map_bytes) AMOUNT(suballocated_bytes)

/* Requests for memory that were refused; see preload/heap/failures.h. The last three amounts are of the latest. */
#define FAILURES_COLUMNS(KEY, AMOUNT) \
    AMOUNT(count) AMOUNT(tentative) AMOUNT(retried) AMOUNT(bytes) AMOUNT(held_bytes) AMOUNT(time_ns)

#define WAITS_COLUMNS(KEY, AMOUNT) \
    KEY(kind, WAIT) KEY(lock, LOCK) KEY(waker_thread, THREAD) KEY(waker_stack, STACK) \
    AMOUNT(count) AMOUNT(wait_ns) AMOUNT(blocked_ns) AMOUNT(max_ns) AMOUNT(holding_ns) AMOUNT(estimated_ns)

/* Under a filter on waits the waiter writes the row, and `holder_thread` is the one to blame. */
#define BLAME_COLUMNS(KEY, AMOUNT) KEY(lock, LOCK) KEY(state, WAIT) KEY(holder_thread, THREAD) AMOUNT(blame_ns)

/* What the waker or the holder did during the waits at a stack; see preload/waits/causes.h. */
#define CAUSES_COLUMNS(KEY, AMOUNT) \
    KEY(lock, LOCK) KEY(state, WAIT) KEY(cause_thread, THREAD) KEY(cause_stack, STACK) \
    AMOUNT(count) AMOUNT(cause_ns) AMOUNT(samples)

/* After a wait at this stack, the thread signalled the same object itself, as one does with a lock. */
#define RELEASES_COLUMNS(KEY, AMOUNT) KEY(lock, LOCK) KEY(release_stack, STACK) AMOUNT(count)

/* See preload/waits/channels.h. */
#define CHANNELS_COLUMNS(KEY, AMOUNT) KEY(kind, WAIT) KEY(channel, NUMBER) AMOUNT(count) AMOUNT(wait_ns)

#define CPU_COLUMNS(KEY, AMOUNT) AMOUNT(samples) AMOUNT(cpu_ns)

/* Time off the CPU outside wrapped calls. `analyzer run` samples it, and adds the table to the profile. */
#define WALL_COLUMNS(KEY, AMOUNT) AMOUNT(samples) AMOUNT(off_cpu_ns)

/* In the order of the heap's, so that the analyzer reads both alike. */
#define POOLS_COLUMNS(KEY, AMOUNT) AMOUNT(alloc_count) AMOUNT(alloc_bytes) AMOUNT(live_count) AMOUNT(live_bytes)

/* The one table that has no stack, and so is not in the list. */
#define COUNTERS_COLUMNS(KEY, AMOUNT) \
    KEY(name, TEXT) AMOUNT(scopes) AMOUNT(unfinished) AMOUNT(time_ns) AMOUNT(max_ns) AMOUNT(blocked_ns) \
    AMOUNT(alloc_bytes) AMOUNT(counts) AMOUNT(pool_alloc_count) AMOUNT(pool_alloc_bytes) AMOUNT(pool_live_count) \
    AMOUNT(pool_live_bytes)
// clang-format on

/* With what each is in the ledger, where 0 is none. */
enum key_type {
    KEY_LOCK,   /* the ref of a lock group */
    KEY_WAIT,   /* an enum wait_kind */
    KEY_THREAD, /* a thread's index plus one */
    KEY_STACK,
    KEY_NUMBER,
    KEY_TEXT, /* a ref */
    KEY_TYPES
};

/* A channel below this is the id of a thread or a process. */
enum { FIRST_OBJECT_CHANNEL = 1 << 30 };

/* No address space has room for this much, so a failure's `bytes` go no higher. */
#define FAILURE_MOST_BYTES (INT64_C(1) << 48)

/* What the history divides among its periods: the name, and the table that has the totals. */
#define SCHEMA_FLOWS(FLOW)                                                                                             \
    FLOW(HEAP, "heap", HEAP)                                                                                           \
    FLOW(WAITS, "waits", WAITS)                                                                                        \
    FLOW(LOCK_WAITS, "lock_waits", WAITS) FLOW(BLAME, "blame", BLAME) FLOW(CPU, "cpu", CPU) FLOW(WALL, "wall", WALL)

#define SCHEMA_FLOW(id, ...) FLOW_##id,
enum flow { SCHEMA_FLOWS(SCHEMA_FLOW) FLOWS };

#define SCHEMA_SKIP(...)
#define SCHEMA_SIGNED_AMOUNT(name) int64_t name;

/* The fields of a table's amounts, as the analyzer holds them. */
#define SCHEMA_AMOUNTS(id)                                                                                             \
    struct {                                                                                                           \
        id##_COLUMNS(SCHEMA_SKIP, SCHEMA_SIGNED_AMOUNT)                                                                \
    }

#define SCHEMA_TABLE(id, name) TABLE_##id,
enum table {
    SCHEMA_TABLES(SCHEMA_TABLE) STORED_TABLES,
    /* The analyzer infers these, and leaves the stored ones as they are. */
    TABLE_HOLDERS = STORED_TABLES, /* blame, fitted so that each lock's sums to its wait */
    TABLE_CPU_TIME,                /* cpu; with the wall event, fitted to the kernel's figures */
    TABLE_OFF_CPU,                 /* wall, fitted likewise, with the run queue and what has no sample */
    TABLE_ALL_SIZES,               /* sizes, with the blocks that got no row */
    TABLE_WAKES,                   /* the waits that have a waker, with the two swapped */
    TABLE_JOINT_PEAK,              /* heap and mappings then, as `peak_bytes` */
    TABLE_RESIDENT,                /* one row, with the peak of RSS as `peak_bytes` */
    TABLE_TREE_PEAK,               /* likewise for the PSS of the run, in the process that stands for it */
    TABLE_CYCLES,                  /* a row for each cycle in the order of locks, with a `count` of 1 */
    TABLE_PINNED,                  /* as `peak_bytes` */
    TABLE_COPIED,                  /* by forked children, as `peak_bytes` */
    TABLES
};
