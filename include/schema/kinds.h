/* The kinds of thing that a profile names. A row is an identifier, the name in the profile, and what the analyzer says.
 * A stored name never changes. */
#pragma once

#define SCHEMA_EVENTS(ROW)                                                                                             \
    ROW(HEAP, "heap")                                                                                                  \
    ROW(MMAP, "mmap")                                                                                                  \
    ROW(LOCKS, "locks")                                                                                                \
    ROW(BLOCKING, "blocking")                                                                                          \
    ROW(LEAKS, "leaks")                                                                                                \
    ROW(CPU, "cpu")                                                                                                    \
    ROW(ALLOC_LATENCY, "alloc-latency")                                                                                \
    ROW(WALL, "wall")                                                                                                  \
    ROW(TRACE, "trace")                                                                                                \
    ROW(LOCK_ORDER, "lock-order")                                                                                      \
    ROW(RETENTION, "retention")                                                                                        \
    ROW(LIFETIMES, "lifetimes")                                                                                        \
    ROW(PYTHON, "python")

/* What a recording was made to find out, and the events that `--for` adds. */
#define SCHEMA_QUESTIONS(ROW)                                                                                          \
    ROW(ANY, "any", NULL)                                                                                              \
    ROW(MEMORY, "memory", "+mmap,+retention,+lifetimes")                                                               \
    ROW(LATENCY, "latency", "+locks,+wall,+trace")                                                                     \
    ROW(HANG, "hang", "+lock-order,+wall")

#define SCHEMA_ENDINGS(ROW)                                                                                            \
    ROW(RUNNING, "running")                                                                                            \
    ROW(EXIT, "exit")                                                                                                  \
    ROW(SIGNAL, "signal")                                                                                              \
    ROW(EXEC, "exec")                                                                                                  \
    ROW(UNKNOWN, "unknown")

/* What a thread waits in, or what a lock's holder was doing. The text completes "while backend_handler". The locks come
 * first, then the waits that have a waker, and the waits up to SLEEP do no work of their own. */
#define SCHEMA_WAITS(ROW)                                                                                              \
    ROW(NONE, "running", "ran")                                                                                        \
    ROW(MUTEX, "mutex", "waited for another lock")                                                                     \
    ROW(RWLOCK, "rwlock", "waited for another lock")                                                                   \
    ROW(SPIN, "spin", "spun on another lock")                                                                          \
    ROW(CONDITION, "condition", "waited on a condition")                                                               \
    ROW(SEMAPHORE, "semaphore", "waited on a semaphore")                                                               \
    ROW(FUTEX, "futex", "waited on a futex")                                                                           \
    ROW(BARRIER, "barrier", "waited at a barrier")                                                                     \
    ROW(JOIN, "join", "waited for a thread")                                                                           \
    ROW(SLEEP, "sleep", "slept")                                                                                       \
    ROW(POLL, "poll", "waited for events")                                                                             \
    ROW(ACCEPT, "accept", "waited for a connection")                                                                   \
    ROW(READ, "read", "waited to read")                                                                                \
    ROW(WRITE, "write", "waited to write")                                                                             \
    ROW(CONNECT, "connect", "waited to connect")                                                                       \
    ROW(FILE, "file", "waited for a file")                                                                             \
    ROW(FILE_LOCK, "file-lock", "waited for a file lock")                                                              \
    ROW(CHILD, "child", "waited for a child process")                                                                  \
    ROW(SIGNAL, "signal", "waited for a signal")                                                                       \
    ROW(RESOLVE, "resolve", "waited for a name look-up")                                                               \
    ROW(HAND_OFF, "hand-off", "handed the lock over") /* last, and only as a state of blame */

/* What could not be recorded. The text follows the count. */
#define SCHEMA_LOSSES(ROW)                                                                                             \
    ROW(HEAP, "heap", "heap events could not be recorded, so the heap's figures are too low")                          \
    ROW(MAPPINGS, "mappings", "mappings could not be recorded, so mapped memory is too low")                           \
    ROW(WAITS, "waits", "waits could not be recorded, so waiting times are too low")                                   \
    ROW(SAMPLES, "samples", "CPU samples could not be recorded, so cpu and wall are too low")                          \
    ROW(STACKS, "stacks", "events came after the table of stacks was full; they count under [too many stacks]")        \
    ROW(THREADS, "threads", "threads came past the limit and share entries with earlier ones; totals are right")       \
    ROW(LOCKS, "locks", "lock waits came past the limit on locks; they count under [other locks], with no holder")     \
    ROW(COUNTERS, "counters", "calls of prof.h could not be recorded, so counters and pools are not exact")            \
    ROW(SWITCHES, "switches",                                                                                          \
        "waits could not be told from preemption, since getrusage was denied, so blocked time may be too high")        \
    ROW(WAKERS, "wakers",                                                                                              \
        "wakes came past the limit on pairs of threads; they have the waker's stack but not its thread")               \
    ROW(LOCK_ORDERS, "lock_orders",                                                                                    \
        "nested acquisitions came past the limit, so cycles in the lock order may be missed")                          \
    ROW(INLINED, "inlined",                                                                                            \
        "allocations came through inlined copies of the allocator, so the heap was not seen whole")                    \
    ROW(LEDGER_BYTES, "ledger_bytes", "bytes of the ledger were missing, so any total may be too low")

/* Each thread's histograms: the name, what a value is, the event that records it, and its unit. */
#define SCHEMA_HISTOGRAMS(ROW)                                                                                         \
    ROW(OFF_CPU, "off-cpu", "time off the CPU in one wait", "blocking", NS)                                            \
    ROW(ON_CPU, "on-cpu", "CPU time between two waits", "blocking", NS)                                                \
    ROW(LOCK_WAIT, "lock-wait", "time to get a contended lock", "locks", NS)                                           \
    ROW(LOCK_HOLD, "lock-hold", "time for which a contended lock was held", "locks", NS)                               \
    ROW(ALLOC_SIZE, "alloc-size", "bytes in one allocation", "heap", BYTES)                                            \
    ROW(ALLOC_LATENCY, "alloc-latency", "time in the allocator for one call", "alloc-latency", NS)                     \
    ROW(ALLOC_LIFETIME, "alloc-lifetime", "time from an allocation to its free", "lifetimes", NS)

/* The leak scan was made, or why it was not. */
#define SCHEMA_SCANS(ROW)                                                                                              \
    ROW(NOT_BEGUN, "no-exit", "it did not reach exit")                                                                 \
    ROW(DONE, "done", NULL)                                                                                            \
    ROW(EXEC, "exec", NULL)                                                                                            \
    ROW(SAMPLED, "sampled", "its allocations were sampled, and the scan needs them all")                               \
    ROW(OWN_MALLOC, "own-malloc", "it has its own malloc")                                                             \
    ROW(ALLOCATOR_CALLS, "allocator-calls",                                                                            \
        "it calls its allocator by names that libprof does not wrap, such as mallocx or mi_free")                      \
    ROW(THREADS, "threads", "one of its threads could not be stopped")                                                 \
    ROW(BUSY, "busy", "the scan had not ended")                                                                        \
    ROW(SANDBOX, "sandbox", "its seccomp filter may forbid the copy that is scanned")                                  \
    ROW(NO_PROC, "no-proc", "it could not read /proc")                                                                 \
    ROW(NO_MEMORY, "no-memory", "there was no memory for the scan")                                                    \
    ROW(UNKNOWN_LIBC, "unknown-libc", "its C library does not say where thread-local variables are")

/* Why the library stayed out of a program. */
#define SCHEMA_UNPROFILED(ROW)                                                                                         \
    ROW(LIBC, "other-libc", "it is built for another C library than glibc")                                            \
    ROW(CPU, "other-cpu", "it is built for another architecture")                                                      \
    ROW(STATIC, "static", "it is statically linked")                                                                   \
    ROW(PRIVILEGED, "privileged", "it is setuid or setgid")                                                            \
    ROW(ENVIRONMENT, "environment",                                                                                    \
        "its environment did not load libprof; set LIBPROF_CHILDREN=all for the first process")                        \
    ROW(VALGRIND, "valgrind", "it ran under valgrind, which replaces the functions that libprof wraps")                \
    ROW(UNREAD, "unread", "its parent, in a sandbox or at a limit, could not safely read the program's file")

/* What became of an allocator's entry point. The first two are redirected. The text completes "malloc". */
#define SCHEMA_ENTRIES(ROW)                                                                                            \
    ROW(REDIRECTED, "redirected", NULL)                                                                                \
    ROW(UNVERIFIED, "unverified", "has no debug information to rule out inlined copies; build it with -g")             \
    ROW(INLINED, "inlined",                                                                                            \
        "was left alone, since the compiler inlined or cloned it; build it with noinline, or without LTO")             \
    ROW(HIDDEN, "hidden", "has no symbol, since it was inlined or stripped; build it with symbols, and without LTO")   \
    ROW(UNSAFE, "unsafe", "was left alone, since its first instructions cannot be moved")                              \
    ROW(REFUSED, "refused", "was left alone, since the process may not change its code")

/* What others say of a process at its end, and what the library knows that it missed; see docs/format.md. */
#define SCHEMA_USAGE(ROW)                                                                                              \
    ROW(faults)                                                                                                        \
    ROW(rss_bytes)                                                                                                     \
    ROW(child_faults)                                                                                                  \
    ROW(child_rss_bytes)                                                                                               \
    ROW(has_sanitizer)                                                                                                 \
    ROW(suballocated_static_bytes)                                                                                     \
    ROW(suballocated_raw_bytes)                                                                                        \
    ROW(page_bytes)                                                                                                    \
    ROW(static_bytes) ROW(file_map_bytes) ROW(allocator_extra_bytes) ROW(namespace_loads) ROW(unread_bytes)

/* What the process's cgroup allows of the CPUs, and has taken from it; see docs/format.md. */
#define SCHEMA_QUOTA(ROW) ROW(quota_us) ROW(period_us) ROW(periods) ROW(throttled_periods)

/* The figures of a census of resident memory, and what a stack's share of one is; see docs/format.md. */
// clang-format off
#define SCHEMA_CENSUS(ROW) \
    ROW(heap_bytes) ROW(mapped_bytes) ROW(private_bytes) ROW(allocator_bytes) ROW(absent_bytes) ROW(unrecorded_bytes) \
    ROW(mapped_resident_bytes) ROW(stack_bytes) ROW(global_bytes) ROW(arenas) ROW(thorough) ROW(overhead_bytes) \
    ROW(pinned_bytes) ROW(free_page_bytes) ROW(arena_top_bytes) ROW(arena_free_bytes) ROW(largest_arena_free_bytes) \
    ROW(inherited_bytes) ROW(still_shared_bytes) ROW(sharing)

#define SCHEMA_SHARES(ROW) \
    ROW(ABSENT, "absent_stacks") ROW(MAPPED, "mapped_stacks") ROW(SHARED, "shared_stacks") ROW(PINNED, "pinned_stacks")
// clang-format on

/* Whether a census has read which pages are shared. */
enum sharing { SHARING_UNREAD, SHARING_READ, SHARING_REFUSED };

/* How a lock got its group. */
#define SCHEMA_ORIGINS(ROW)                                                                                            \
    ROW(OTHER, "other")                                                                                                \
    ROW(GLOBAL, "global")                                                                                              \
    ROW(ALLOCATED, "allocated")                                                                                        \
    ROW(INITIALISED, "initialised")                                                                                    \
    ROW(FIRST_USED, "first-used")                                                                                      \
    ROW(GIL, "gil")

/* Stacks, and frames, that every ledger starts with. The first is also the parent of every outermost frame. */
#define SCHEMA_MARKERS(ROW)                                                                                            \
    ROW(UNKNOWN, "[unknown]")                                                                                          \
    ROW(CUT, "[cut]")                                                                                                  \
    ROW(TOO_MANY, "[too many stacks]")                                                                                 \
    ROW(HAND_OFF, "[hand-off]")                                                                                        \
    ROW(STILL_HOLDING, "[still holding]")                                                                              \
    ROW(TIMEOUT, "[timeout]")                                                                                          \
    ROW(STILL_WAITING, "[still waiting]")                                                                              \
    ROW(NO_CALLERS, "[unknown callers]")

/* {SCHEMA_LOSSES(SCHEMA_NAME)} is an array of the names, and {SCHEMA_LOSSES(SCHEMA_TEXT)} one of names and texts. */
#define SCHEMA_NAME(id, name, ...) name,
#define SCHEMA_TEXT(id, name, text) {name, text},

#define SCHEMA_EVENT_BIT(id, ...) EVENT_BIT_##id,
#define SCHEMA_EVENT(id, ...) EVENT_##id = 1 << EVENT_BIT_##id,
#define SCHEMA_QUESTION(id, ...) QUESTION_##id,
#define SCHEMA_ENDING(id, ...) ENDING_##id,
#define SCHEMA_WAIT(id, ...) WAIT_##id,
#define SCHEMA_LOSS(id, ...) LOST_##id,
#define SCHEMA_HISTOGRAM(id, ...) HISTOGRAM_##id,
#define SCHEMA_SCAN(id, ...) SCAN_##id,
#define SCHEMA_CAUSE(id, ...) UNPROFILED_##id,
#define SCHEMA_ENTRY(id, ...) ENTRY_##id,
#define SCHEMA_ORIGIN(id, ...) ORIGIN_##id,
#define SCHEMA_SHARE(id, ...) SHARE_##id,
#define SCHEMA_MARKER(id, ...) MARKER_##id,

enum { SCHEMA_EVENTS(SCHEMA_EVENT_BIT) EVENT_BITS };
enum ledger_event { SCHEMA_EVENTS(SCHEMA_EVENT) };
enum question { SCHEMA_QUESTIONS(SCHEMA_QUESTION) QUESTIONS };
enum ledger_ending { SCHEMA_ENDINGS(SCHEMA_ENDING) };
enum wait_kind { SCHEMA_WAITS(SCHEMA_WAIT) WAIT_KINDS };
enum ledger_loss { SCHEMA_LOSSES(SCHEMA_LOSS) LOSSES };
enum histogram_kind { SCHEMA_HISTOGRAMS(SCHEMA_HISTOGRAM) HISTOGRAM_KINDS };
enum ledger_scan { SCHEMA_SCANS(SCHEMA_SCAN) SCANS };
enum unprofiled_cause { SCHEMA_UNPROFILED(SCHEMA_CAUSE) UNPROFILED_CAUSES };
enum entry_status { SCHEMA_ENTRIES(SCHEMA_ENTRY) ENTRY_STATUSES };
enum lock_origin { SCHEMA_ORIGINS(SCHEMA_ORIGIN) ORIGINS };
enum ledger_marker { SCHEMA_MARKERS(SCHEMA_MARKER) MARKERS };
enum share_kind { SCHEMA_SHARES(SCHEMA_SHARE) SHARE_KINDS };
