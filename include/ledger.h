/* The ledger: the tables of one process image, kept in a shared file mapping.
 *
 * It is a header and a run of records, each a whole number of cells. Blocks name each other by cell index (a "ref"),
 * never by pointer. A record's head is stored before its body, and a body of zeros is valid, so a ledger reads at any
 * moment. Times are CLOCK_MONOTONIC. Any change here needs a new LEDGER_LAYOUT. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LEDGER_MAGIC "libprof ledger\n"

enum {
    LEDGER_LAYOUT = 2,
    LEDGER_CELL_BYTES = 64,
    LEDGER_CHUNK_BYTES = 1 << 20, /* mapped one at a time; no record spans two */
    LEDGER_CHUNK_CELLS = LEDGER_CHUNK_BYTES / LEDGER_CELL_BYTES,
    LEDGER_MAX_CHUNKS = 512, /* so a ref has 23 bits */
    LEDGER_MAX_TEXT = 16000,
    LEDGER_STACKS_PER_RECORD = 256,
    LEDGER_FRAMES_PER_RECORD = 128,
    LEDGER_MAX_THREADS = 65535,
    LEDGER_MAX_LOCK_GROUPS = 8192,
    LEDGER_MAX_HELD = 32,
    LEDGER_BUCKETS = 368, /* values up to 2^48 */
    LEDGER_ID_BYTES = 33,
    LEDGER_POINTS = 128,
    LEDGER_SHARES = 48,
};

enum ledger_event {
    EVENT_HEAP = 1,
    EVENT_MMAP = 2,
    EVENT_LOCKS = 4,
    EVENT_BLOCKING = 8,
    EVENT_LEAKS = 16,
    EVENT_CPU = 32,
    EVENT_ALLOC_LATENCY = 64,
};

enum ledger_ending { ENDING_RUNNING, ENDING_EXIT, ENDING_SIGNAL, ENDING_EXEC, ENDING_UNKNOWN };

/* The leak scan was made, or why it was not. */
enum ledger_scan {
    SCAN_NOT_BEGUN,
    SCAN_DONE,
    SCAN_SAMPLED,
    SCAN_OWN_MALLOC,
    SCAN_ALLOCATOR_CALLS,
    SCAN_THREADS,
    SCAN_NO_PROC,
    SCAN_NO_MEMORY,
    SCAN_UNKNOWN_LIBC,
};

enum ledger_loss {
    LOST_HEAP,
    LOST_MAPPINGS,
    LOST_WAITS,
    LOST_SAMPLES,
    LOST_STACKS,
    LOST_THREADS,
    LOST_LOCKS,
    LOST_COUNTERS,
    LOST_SWITCHES,
    LOSSES,
};

enum wait_kind {
    WAIT_NONE,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_SPIN,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_FUTEX,
    WAIT_BARRIER,
    WAIT_JOIN,
    WAIT_SLEEP,
    WAIT_POLL,
    WAIT_ACCEPT,
    WAIT_READ,
    WAIT_WRITE,
    WAIT_CONNECT,
    WAIT_FILE,
    WAIT_FILE_LOCK,
    WAIT_CHILD,
    WAIT_SIGNAL,
    WAIT_RESOLVE,
    WAIT_HAND_OFF, /* only as a state of blame */
    WAIT_KINDS,
};

enum histogram_kind {
    HISTOGRAM_OFF_CPU,
    HISTOGRAM_ON_CPU,
    HISTOGRAM_LOCK_WAIT,
    HISTOGRAM_LOCK_HOLD,
    HISTOGRAM_ALLOC_SIZE,
    HISTOGRAM_ALLOC_LATENCY,
    HISTOGRAM_KINDS,
};

/* Stacks, and frames, that every ledger starts with. */
enum ledger_marker {
    MARKER_UNKNOWN, /* also the parent of every outermost frame */
    MARKER_CUT,
    MARKER_TOO_MANY,
    MARKER_HAND_OFF,
    MARKER_STILL_HOLDING,
    MARKER_TIMEOUT,
    MARKER_STILL_WAITING,
    MARKERS,
};

enum record_kind {
    RECORD_NONE,
    RECORD_TEXT,
    RECORD_MODULE,
    RECORD_JIT_FILE,
    RECORD_FRAMES,
    RECORD_STACKS,
    RECORD_THREAD,
    RECORD_HISTOGRAM,
    RECORD_SITE,
    RECORD_FOREIGN_FREES,
    RECORD_MAPPINGS,
    RECORD_WAITS,
    RECORD_BLAME,
    RECORD_CPU,
    RECORD_COUNTER, /* see ledger_counters.h */
    RECORD_POOL,
    RECORD_LOCK_GROUP,
    RECORD_LOCK,
    RECORD_LEAKS,
    RECORD_POINT,
    RECORD_UNPROFILED,
};

struct ledger_settings {
    uint64_t events; /* enum ledger_event */
    uint64_t sample_bytes, cpu_hz, min_wait_ns, max_wait_ns, delay_ns, duration_ns, depth;
};

/* How the profile's file is to be named; see common/output.h. */
enum ledger_naming {
    NAMING_HAS_PID = 1,
    NAMING_FIRST_PROCESS = 2,
};

/* Read at every free and written rarely; see preload/record/peak.h. */
struct ledger_peak {
    int64_t live_bytes, peak_bytes, slack_bytes, allowance_bytes, error_bytes, active_threads;
};

/* All zeros when not known. The ledger is part of `shared_bytes`, and that and the arena are parts of `bytes`. */
struct ledger_resident {
    uint64_t bytes, shared_bytes, ledger_bytes, arena_bytes;
};

struct ledger_header {
    char magic[16];
    uint32_t layout;
    uint32_t cells;      /* in use, this header included */
    uint32_t file_cells; /* when not zero, the cells from here on did not fit in the file */
    uint32_t written;    /* the profile is out, so the ledger is litter */
    uint32_t ending;     /* enum ledger_ending */
    int32_t ending_code; /* the status or the signal */
    int32_t pid, ppid;
    uint32_t naming, own_malloc;
    uint32_t leak_scan; /* enum ledger_scan */
    uint32_t leak_scan_wide;
    uint32_t program, command, host, arch, allocator, output; /* refs of texts */
    char id[LEDGER_ID_BYTES], run[LEDGER_ID_BYTES], forked_from[LEDGER_ID_BYTES];
    uint64_t start_unix_ns, start_ns, end_ns;
    uint64_t window_start_ns, window_end_ns; /* waits count only between these */
    uint64_t paused_ns, paused_since_ns;     /* earlier pauses; the start of this one, or 0 */
    struct ledger_settings settings;
    uint64_t lost[LOSSES];
    int64_t mapped_bytes;
    struct ledger_resident resident; /* as last read */
    uint64_t resident_ns;            /* equal to end_ns if that was for the end */

    _Alignas(LEDGER_CELL_BYTES) uint32_t stack_count;
    uint32_t frame_count;
    uint64_t seen_ns; /* a recent sign of life, which dates a process that was killed */

    _Alignas(LEDGER_CELL_BYTES) struct ledger_peak peak;
};

struct ledger_record {
    uint8_t kind;
    uint8_t cells;
    uint16_t thread; /* index in the order of the thread records */
    uint32_t stack;
};

/* Bytes; a command's arguments each end in a NUL. */
struct ledger_text {
    struct ledger_record head;
    uint32_t length;
    char bytes[];
};

struct ledger_module {
    struct ledger_record head;
    uint32_t path; /* ref of a text */
    uint32_t build_id_bytes;
    uint64_t size, mtime_ns;
    uint8_t build_id[64];
};

struct ledger_jit_file {
    struct ledger_record head;
    uint32_t path; /* ref of a text */
};

enum unprofiled_cause { UNPROFILED_LIBC, UNPROFILED_CPU, UNPROFILED_VALGRIND, UNPROFILED_CAUSES };

struct ledger_unprofiled {
    struct ledger_record head;
    uint32_t program; /* ref of a text */
    uint32_t cause;   /* enum unprofiled_cause */
    uint64_t count;
};

enum { FRAME_LABEL = 0, FRAME_JIT = 1, FRAME_FIRST_MODULE = 2 };

struct ledger_frame {
    uint64_t offset; /* for a label, the ref of its text */
    uint64_t seen_ns;
    uint32_t module; /* FRAME_LABEL, FRAME_JIT, or FRAME_FIRST_MODULE plus the module's index */
};

struct ledger_frames {
    struct ledger_record head;
    struct ledger_frame frames[LEDGER_FRAMES_PER_RECORD];
};

struct ledger_stack {
    uint32_t parent, frame;
    uint32_t child, sibling[2]; /* the library's index; see preload/unwind/stacks.c */
};

struct ledger_stacks {
    struct ledger_record head;
    struct ledger_stack stacks[LEDGER_STACKS_PER_RECORD];
};

struct ledger_histogram {
    struct ledger_record head;
    uint64_t sum, max;
    uint64_t buckets[LEDGER_BUCKETS];
};

struct ledger_wait {
    uint32_t kind; /* WAIT_NONE between waits; stored last */
    uint32_t stack;
    uint32_t lock_group; /* ref */
    int32_t owner_tid;
    uint64_t address, since_ns;
    uint16_t on_cpu;      /* the kernel was asked, and the thread was running */
    uint16_t interrupted; /* it had been asleep, and runs only to write the profile */
};

struct ledger_held {
    uint64_t address;
    uint32_t lock; /* ref, or 0 when the lock is not tracked */
    uint16_t shared;
    uint16_t weight; /* how many holds this one stands for; 0 when it is not being timed */
    uint64_t since_ns;
    uint64_t share_taken; /* a reader's: the lock's reader_share up to which it has taken its blame */
    uint64_t before_wait; /* the integral, or a reader's share, at which the holder entered its current wait */
};

struct ledger_times {
    int64_t lifetime_ns, cpu_ns, runqueue_ns;
};

/* Written by its thread, but for the name. */
struct ledger_thread {
    struct ledger_record head;
    int32_t tid;
    uint32_t count;
    char name[16];
    uint64_t first_ns, start_ns, end_ns; /* end_ns is 0 while it runs */
    int64_t cpu_ns, runqueue_ns;         /* as last read from the kernel, or -1 */
    struct ledger_times base;            /* to add: earlier threads of this entry, less what came before it was seen */
    uint32_t histograms[HISTOGRAM_KINDS];
    struct ledger_wait wait;
    uint32_t held_count;
    struct ledger_held held[LEDGER_MAX_HELD];
    uint64_t jumped_ns; /* its last longjmp, which may have left any scope that was open */
};

/* One thread's allocations at one stack. Another thread that frees some of them counts that in a
 * RECORD_FOREIGN_FREES of its own, on the list that starts at `next`. */
struct ledger_site {
    struct ledger_record head;
    uint32_t next;
    uint32_t live_count; /* modulo 2^32, like the sum over the list */
    uint64_t alloc_count, alloc_bytes, temp_count;
    int64_t live_bytes;
    int64_t peak_bytes; /* live_bytes at the peak, if for_peak is the header's peak_bytes; else that has not changed */
    int64_t for_peak;
};

struct ledger_mappings {
    struct ledger_record head;
    uint64_t map_count, mapped_bytes;
};

struct ledger_share {
    uint32_t stack, mapped;
    int64_t bytes; /* 0 in a spare entry */
};

/* A moment of the timeline; see preload/record/timeline.h. The records are in no order. */
struct ledger_point {
    struct ledger_record head;
    uint64_t time_ns;      /* 0 while it is being written */
    uint64_t is_heap_peak; /* its heap and shares are those of the heap's peak, and are not stored */
    int64_t heap_bytes, mapped_bytes;
    struct ledger_resident resident;
    struct ledger_share shares[LEDGER_SHARES];
};

#define LEAK_DIRECT UINT32_MAX

struct ledger_leaks {
    struct ledger_record head;
    uint32_t root; /* LEAK_DIRECT, or the stack of the directly lost record that leads to these */
    uint64_t count, bytes;
};

/* RECORD_WAITS; RECORD_BLAME and RECORD_CPU use the fields that apply to them. */
struct ledger_tally {
    struct ledger_record head;
    uint32_t kind;         /* enum wait_kind */
    uint32_t lock_group;   /* ref */
    uint32_t waker_thread; /* index plus one */
    uint32_t waker_stack;
    uint64_t count, time_ns, blocked_ns, max_ns, holding_ns;
};

enum lock_origin { ORIGIN_OTHER, ORIGIN_GLOBAL, ORIGIN_ALLOCATED, ORIGIN_INITIALISED, ORIGIN_FIRST_USED };

struct ledger_lock_group {
    struct ledger_record head;
    uint32_t index;
    uint32_t kind;   /* enum wait_kind */
    uint32_t origin; /* enum lock_origin */
    uint32_t place;  /* a frame for a global, else a stack */
    uint32_t wait_histogram, hold_histogram;
    uint64_t instances;
    uint64_t acquired; /* by locks that have no record any more */
};

enum { LOCK_RELEASED = LEDGER_MAX_THREADS + 1 };

/* One live lock; see preload/record/blame.h for the integral. */
struct ledger_lock {
    struct ledger_record head;
    uint64_t address; /* 0 while the record is spare */
    uint64_t acquired;
    const uint32_t *guard; /* it is the same lock while this word keeps its value */
    uint64_t timed_from;   /* until `acquired` gets there, a hold need not be timed */
    uint32_t guard_value;
    uint32_t ref;
    uint32_t group;   /* ref; 0 for a global that has not earned a group yet */
    uint32_t kind;    /* enum wait_kind */
    uint16_t brevity; /* grows with each brief hold */
    bool watched;     /* it has been contended */
    bool process_shared;
    bool handed_over; /* a thread has unlocked it for another */

    _Alignas(LEDGER_CELL_BYTES) uint64_t queue; /* waiters, and the integral of waiters over time */
    uint64_t charged;                           /* the integral up to which blame is given */
    uint64_t reader_share;                      /* the integral of waiters divided by readers */
    uint32_t readers;
    uint32_t share_busy;
    uint32_t holder; /* as last seen: a thread's index plus one, LOCK_RELEASED, or 0 */
};

static inline bool ledger_wait_is_lock(uint32_t kind) {
    return kind >= WAIT_MUTEX && kind <= WAIT_SPIN;
}

static inline bool ledger_wait_has_waker(uint32_t kind) {
    return kind >= WAIT_CONDITION && kind <= WAIT_FUTEX;
}

static inline uint64_t ledger_clamp_to_window(const struct ledger_header *header, uint64_t time_ns) {
    if (time_ns < header->window_start_ns)
        return header->window_start_ns;
    return time_ns < header->window_end_ns ? time_ns : header->window_end_ns;
}

/* How much of a wait the settings keep. */
static inline uint64_t ledger_wait_kept_ns(const struct ledger_header *header, uint64_t since_ns, uint64_t until_ns) {
    uint64_t wait_ns = until_ns - since_ns;
    const struct ledger_settings *settings = &header->settings;
    if (until_ns < since_ns || wait_ns < settings->min_wait_ns ||
        (settings->max_wait_ns && wait_ns > settings->max_wait_ns))
        return 0;
    return ledger_clamp_to_window(header, until_ns) - ledger_clamp_to_window(header, since_ns);
}

enum { LEDGER_WAITER_BITS = 16 };

static inline uint64_t ledger_queue_waiters(uint64_t queue) {
    return queue & ((1U << LEDGER_WAITER_BITS) - 1);
}

/* The time that all waiters of a lock have waited up to now, modulo 2^48 ns, in the top bits. */
static inline uint64_t ledger_queue_integral(uint64_t queue, uint64_t now_ns) {
    uint64_t waiters = ledger_queue_waiters(queue);
    return queue - waiters + (waiters * now_ns << LEDGER_WAITER_BITS);
}

/* The nanoseconds between two integrals. Clocks read on two CPUs can make it slightly negative. */
static inline int64_t ledger_integral_between(uint64_t earlier, uint64_t later) {
    return (int64_t)(later - earlier) >> LEDGER_WAITER_BITS;
}

/* Values below 16 have a bucket each; above, a power of two has eight. */
static inline unsigned ledger_bucket_of(uint64_t value) {
    unsigned shift = 60 - (unsigned)__builtin_clzll(value | 8);
    unsigned bucket = shift * 8 + (unsigned)(value >> shift);
    return bucket < LEDGER_BUCKETS ? bucket : LEDGER_BUCKETS - 1;
}

static inline uint64_t ledger_bucket_low(unsigned bucket) {
    return bucket < 8 ? bucket : (uint64_t)(8 + bucket % 8) << (bucket / 8 - 1);
}

static inline int64_t ledger_site_peak_bytes(const struct ledger_site *site, int64_t for_peak) {
    return site->for_peak == for_peak ? site->peak_bytes : site->live_bytes;
}

_Static_assert(sizeof(struct ledger_site) == LEDGER_CELL_BYTES, "an allocation touches one line of counters");
