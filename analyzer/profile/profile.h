/* Profiles in memory, as docs/format.md describes them, with every reference checked.
 * Only the stages that make a profile can write to it (see build.h). To all later ones it is constant.
 * Strings are printable and interned (words_intern) and never NULL, unless a field says otherwise. */
#pragma once

#include "analyzer/base/array.h"
#include "analyzer/base/json.h"
#include "analyzer/profile/histogram.h"
#include "analyzer/profile/tree.h"
#include "include/schema/kinds.h"
#include "include/schema/tables.h"

#include <stdbool.h>

#ifdef BUILDS_PROFILE
#define SEALED
#else
#define SEALED const
#endif

#define TABLE_AMOUNTS(id, table) SCHEMA_AMOUNTS(id)(table);

#define SMALLER_STACKS "[smaller stacks]"
#define NOT_SAMPLED "[not sampled]"

#define PROFILE_MAX_TIME_NS (INT64_C(1) << 60)

enum {
    NONE = -1,
    ROW_AMOUNTS = sizeof(union {SCHEMA_TABLES(TABLE_AMOUNTS)}) / sizeof(int64_t),
    COUNTER_AMOUNTS = sizeof(SCHEMA_AMOUNTS(COUNTERS)) / sizeof(int64_t),
};

/* One per distinct file in a profile, shared by its processes. */
struct module {
    const char *path; /* exact, so not printable */
    const char *name; /* the base name */
    const char *build_id;
    int64_t size, mtime_ns;
};

struct frame_names;
struct symbols_jit;

struct frame {
    const char *label;           /* a wrapped call or a marker; NULL for code */
    const struct module *module; /* NULL for a label, and for code outside every module */
    uint64_t address;            /* in the module, if there is one */
    int64_t first_seen_ns;
    const struct frame_names *python_names; /* NULL if it is not one of Python's frames */
    const struct frame_names *saved_names;  /* or NULL */
};

/* What names.c has looked up so far, for a process and its cuts. */
struct name_cache {
    struct symbols_jit *jit;
    size_t count;
    const struct frame_names *frames[]; /* of those that were recorded; NULL until asked for */
};

struct stack {
    int32_t parent; /* an earlier stack, or NONE */
    int32_t frame;
};

#define KIND_OF(id, ...) KIND_##id,

enum kind {
    SCHEMA_WAITS(KIND_OF) KIND_OTHER, /* from a later release, or not known */
    KINDS,
    KIND_RUNNING = KIND_NONE,
};

/* What a thread waits in, or what a lock's holder was doing. */
struct kind_info {
    const char *name;
    const char *past; /* completes "while backend_handler ..." */
};

extern const struct kind_info kinds[KINDS];

static inline bool kind_is_lock(int kind) {
    return kind >= KIND_MUTEX && kind <= KIND_SPIN;
}

static inline bool kind_has_waker(int kind) {
    return kind >= KIND_CONDITION && kind <= KIND_FUTEX;
}

struct held_lock {
    int32_t lock;  /* or NONE */
    int32_t stack; /* that took it, or NONE */
    int64_t address;
    bool shared;
};

struct thread {
    const struct process *process;
    const char *name;
    const char *exact_name; /* valid UTF-8, but not printable: for JSON */
    int64_t tid, count, start_ns, lifetime_ns;
    int64_t cpu_ns, runqueue_ns; /* -1 when not known */
    int64_t most_runqueue_ns;    /* once a cut has made that unknown, the figure of its whole life */
    int64_t dropped_slices;
    int64_t cpus;    /* that it may run on; 0 when not known */
    int32_t routine; /* a frame, or NONE */
    bool ended;
    struct {
        int32_t kind; /* KIND_RUNNING when it is not waiting */
        int32_t stack, lock, channel;
        int64_t since_ns, address, owner_tid;
        int64_t kept_since_ns, kept_ns; /* the part that the settings keep */
        bool timed;
    } waiting;
    SEALED struct held_lock *holds;
    size_t hold_count;
    struct histogram histograms[DISTRIBUTIONS];
};

struct lock {
    int32_t kind;
    const char *origin;
    int32_t frame; /* of a global lock, else NONE */
    int32_t stack;
    int64_t instances, acquired;
    struct histogram wait, hold;
};

/* One lock of a nest: those that a thread held, and last the one that it asked for. */
struct nested {
    int64_t serial;      /* which lock of the process it is */
    int32_t lock, stack; /* the lock may be NONE */
    bool shared;
};

struct nest {
    int32_t thread; /* or NONE */
    GArray *locks;  /* struct nested; two or more */
};

/* A thread asked for one lock while it held another. */
struct lock_order {
    const struct nest *nest;
    const struct nested *held, *taken;
};

/* A row of any table. Amounts are not negative, and the sum of a column over a profile fits an int64_t. */
struct row {
    int32_t thread;                    /* or NONE */
    int32_t stack;                     /* never NONE */
    int32_t lock;                      /* or NONE */
    int32_t kind;                      /* of a wait; the state of blame */
    int32_t other_thread, other_stack; /* a wait's waker or cause, a wake's waiter, a leak's root; or NONE */
    union {
        int32_t channel; /* or 0 */
        int32_t bucket;
        int32_t cycle; /* of lost blocks, or 0; of locks, its index */
    };
    bool began_before; /* in a cut: one of its waits did, and so counts in the stretch before too */
    bool max_is_guess; /* in a cut: its longest wait was not kept */
    union {
        SCHEMA_TABLES(TABLE_AMOUNTS)
        int64_t amounts[ROW_AMOUNTS];
    };
};

struct rows {
    SEALED struct row *rows;
    size_t count;
};

#define ROWS_EACH(owner, table, each)                                                                                  \
    for (SEALED struct row * (each) = (owner)->tables[table].rows;                                                     \
         (each) && (each) != (owner)->tables[table].rows + (owner)->tables[table].count; (each)++)

/* One thread's figures for one of the program's own names; see figures/counters.h. */
struct counter {
    const struct thread *thread;
    const char *name;
    const char *exact_name; /* valid UTF-8, but not printable: for JSON */
    union {
        SCHEMA_AMOUNTS(COUNTERS);
        int64_t amounts[COUNTER_AMOUNTS];
    };
};

struct share {
    int32_t stack; /* never NONE */
    bool mapped;
    int64_t bytes;
};

/* A moment of the timeline. No figure is above 2^50. */
struct point {
    int64_t time_ns, heap_bytes, mapped_bytes;
    int64_t rss_bytes, file_bytes, profiler_bytes; /* the first is 0 when they are not known */
    int64_t shared_bytes;                          /* the part of `file_bytes` that is on no disk */
    GArray *shares;                                /* of the largest stacks */
    /* Inferred: `rss_bytes` and `file_bytes` less libprof's own memory. Reports show these. */
    int64_t program_rss_bytes, program_file_bytes;
};

/* Inferred by derive/peaks.h: the one value of each peak of memory. A peak may lie between two points. */
struct peaks {
    int64_t resident_bytes; /* less libprof's own; 0 when not known */
    int64_t joint_bytes;    /* of heap and mappings together */
    struct point joint;     /* as much of that as is known by kind and stack; `shares` is NULL with no timeline */
};

/* Where the private part of resident memory lay at one moment. No figure is above 2^50. */
struct census {
    int64_t time_ns;
    SCHEMA_CENSUS(SCHEMA_SIGNED_AMOUNT)
    GArray *shares[SHARE_KINDS];
};

/* Addresses. The runs of one list are in order, and do not overlap. */
struct page_run {
    int64_t start, end;
    int32_t stack; /* that allocated them, or NONE */
};

/* A root, or the blocks from one stack that are kept through `parent`. No figure is above 2^50. */
struct retainer {
    int32_t parent;        /* an earlier one, or NONE for a root */
    int32_t stack;         /* never NONE */
    int32_t frame, thread; /* a root's global or thread, or NONE */
    int64_t count, bytes;
};

/* One stretch of a thread's time: a wait, a scope, or the time between two wrapped calls. No figure is above 2^60. */
struct slice {
    const struct thread *thread;
    int64_t start_ns, duration_ns;
    const char *scope;   /* its name, or NULL */
    int32_t kind;        /* KIND_RUNNING or KIND_OTHER outside wrapped calls: the thread never slept, or it did */
    int32_t stack, lock; /* the lock may be NONE */
    int32_t cause_thread, cause_stack;       /* the main holder or the waker; either may be NONE */
    int64_t cause_ns;                        /* the part that was theirs */
    int64_t ran_ns, blocked_ns, alloc_bytes; /* since the thread's long wait before */
    bool holding, unfinished;
};

struct gain {
    int64_t amount, count;
};

/* What the rows of one thread, stack and key gained in a stretch of the run. */
struct row_gain {
    int32_t thread, stack;
    int32_t key; /* a lock, a waker's stack, or NONE */
    struct gain gain;
};

/* One flow's part of a period of the history. */
struct period {
    enum flow flow;
    int64_t start_ns, end_ns;
    struct gain total;
    GArray *rows; /* struct row_gain: those that gained most */
};

struct loss {
    const char *what; /* a key of `lost` */
    int64_t count;
};

/* Programs that a process started, or was, and that the library stayed out of. */
struct unprofiled {
    const char *program, *cause;
    int64_t count;
};

/* What a cut could not keep of a process. All zero for one that is whole. */
struct cut_facts {
    bool by_history;                      /* so its histograms are still those of its whole life */
    uint32_t unknown, threadless;         /* metrics, by METRIC_BIT: with no value, and with none by thread */
    int64_t from_period_ns, to_period_ns; /* the longest period that was split at each edge */
};

struct process {
    const char *file;                                                                 /* that it was read from */
    const char *id, *run, *forked_from, *program, *command, *host, *arch, *allocator; /* "" when absent */
    int64_t pid, ppid, start_unix_ns, start_monotonic_ns, duration_ns, paused_ns, peak_error_bytes;
    int64_t offset_ns;      /* of its start from the run's */
    int64_t from_ns, to_ns; /* the stretch that its figures cover; from 0 to its duration unless it has been cut */
    const char *arguments;  /* the command less its first word */
    int64_t peak_rss_bytes, joint_peak_bytes; /* as recorded, or 0; reports show `peaks` */
    int64_t profiler_code_bytes;              /* left out of the first, but in the points' `file_bytes` */
    struct peaks peaks;
    struct tree_record tree;
    struct tree_peak tree_peak;
    struct tree_share sharing;
    struct cut_facts cut;
    struct {
        SCHEMA_USAGE(SCHEMA_SIGNED_AMOUNT)
    } usage;
    struct {
        SCHEMA_QUOTA(SCHEMA_SIGNED_AMOUNT)
    } cpu_quota;
    bool own_malloc, linked_allocator, attached;
    struct doubted_entry {
        const char *name, *reason; /* NULL if there is none */
    } doubted_entries[2]; /* the first entry point of the heap, and of a pool, that may not have been seen whole */
    struct {
        const struct module *module; /* NULL if it has no CPython */
        int64_t version;
        bool is_known, has_frames;
    } python;
    bool is_copy;
    bool has_slices;       /* with them, blame follows a filter on waits */
    const char *leak_scan; /* its status; "" without the event */
    bool leak_scan_wide;
    bool has_sizes;                 /* by stack */
    int64_t scan_ns, scan_pause_ns; /* of a scan while it ran; else 0 */
    struct {
        const char *kind;
        int64_t status, signal;
        int64_t time_ns; /* if a scan for leaks followed it; else 0 */
    } ending;
    struct {
        const char **events; /* ends in NULL */
        enum question question;
        int64_t sample_bytes, cpu_hz, min_wait_ns, max_wait_ns, delay_ns, duration_ns, depth;
    } settings;
    SEALED struct loss *losses; /* those above zero */
    SEALED struct unprofiled *unprofiled;
    size_t unprofiled_count;
    const struct module **modules;
    SEALED struct frame *frames;
    SEALED struct stack *stacks;
    SEALED struct thread *threads;
    SEALED struct lock *locks;
    SEALED struct counter *counters;
    SEALED struct point *points; /* by time */
    SEALED GArray *slices;       /* by thread and start; the waits that are going on are among them */
    SEALED GArray *periods;
    SEALED GArray *nests;
    SEALED GArray *censuses, *retainers;
    SEALED GArray *page_owners, *written_pages; /* of struct page_run: a parent's, and a forked child's */
    int64_t fault_bytes;                        /* of all page faults, when the child last noted those */
    int64_t copying_children;                   /* inferred by derive/copies.h */
    SEALED GPtrArray *cycles;                   /* each a GArray of orders, in which each takes what the next holds */
    bool may_have_more_cycles;                  /* the search was cut short */
    size_t loss_count, module_count, frame_count, stack_count, thread_count, lock_count, counter_count, point_count;
    int32_t unknown_stack; /* "[unknown]" */
    int32_t unknown_holder_stack;
    struct thread nobody; /* stands for thread NONE */
    struct rows tables[TABLES];
    /* The process as it was read, less the lists and tables above.
     * The indexes in it are this process's, and are unchecked. */
    json_t *source;
    GHashTable *unfolded;        /* saved answers of names_of_stack, by stack; or NULL */
    char *source_text;           /* the whole of it but for `names`, when the profile keeps its sources */
    const struct rights *rights; /* with which the files that it names are read */
    char *folder;                /* of the file; exact */
    struct name_cache *name_cache;
};

static inline bool process_has_window(const struct process *process) {
    return process->settings.delay_ns || process->settings.duration_ns || process->attached;
}

struct names;

struct profile {
    GHashTable *interpreters; /* the modules of CPython, in processes that have its frames */
    GPtrArray *processes;     /* no two with one id; in order of their start */
    GPtrArray *partners; /* running processes that one of those may be stuck on; only the search for hangs reads them */
    GPtrArray *warnings; /* strings, from reading */
    struct names *names;
    GDestroyNotify destroy_names;
    int64_t discarded;          /* processes whose ledgers were removed before their profiles were written */
    int64_t unseen_child_bytes; /* see derive/children.h */
    GArray *unprofiled;      /* of all its processes, those that were filtered out too, less the programs that were */
    bool ignores_unprofiled; /* which may explain the unseen children */
    bool keeps_sources;
    bool skips_sizes;            /* of blocks by stack, which take long to complete */
    bool is_delta;               /* it is cut to what was gained between two readings, and so cannot be cut again */
    const struct profile *uncut; /* the whole run, if this is a stretch of it; or NULL */
    const struct profile *owner; /* whose names, modules and partners it shares; or NULL */
    struct module_entry *modules;
    GHashTable *process_by_id;
    int64_t column_sums[STORED_TABLES][ROW_AMOUNTS];
};

#define PROCESSES_EACH(owner, each) POINTERS_EACH (SEALED struct process, (owner)->processes, each)

#define THREADS_EACH(owner, each)                                                                                      \
    for (const struct thread *(each) = (owner)->threads; (each) && (each) != (owner)->threads + (owner)->thread_count; \
         (each)++)

/* A profile lives until those that were cut from it are destroyed too. */
void profile_destroy(struct profile *profile);
typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_destroy)

static inline const struct profile *profile_whole(const struct profile *profile) {
    return profile->uncut ?: profile;
}

/* The same process in another reading or cut; NULL if that does not have it. */
const struct process *profile_find_process(const struct profile *profile, const struct process *like);

size_t profile_count_runs(const struct profile *profile);

/* What all of its processes were recorded for; QUESTION_ANY if they differ. */
enum question profile_question(const struct profile *profile);

/* The coarsest sampling of any process's heap; 0 when all are exact. */
int64_t profile_sample_bytes(const struct profile *profile);

/* Of the longest process. */
int64_t profile_span_ns(const struct profile *profile);

/* Whether a time is a millisecond or more, and at least this share of the longest process's. */
bool profile_time_matters(const struct profile *profile, int64_t time_ns, int least_per_mille);

/* A new array of struct row. */
GArray *process_copy_rows(const struct process *process, enum table table);

bool profile_has_event(const struct profile *profile, const char *event); /* in any process */
bool process_has_event(const struct process *process, const char *event);
bool process_died_unseen(const struct process *process);

/* By how it ended. A server is meant to be stopped by a signal, so that is no failure. */
bool process_has_failed(const struct process *process);

/* False if a setting left waits out, so that what remains of a lifetime says nothing. */
bool process_has_every_wait(const struct process *process);

/* Whether the row is one of TABLE_OFF_CPU that has samples. */
bool process_is_sampled_sleep(const struct process *process, const struct row *row);

/* Why leaks were not looked for, as a clause; NULL if they were, were not asked for, or the image ended by exec. */
const char *process_leak_scan_failure(const struct process *process);

/* Completes "it was not profiled, because". */
const char *unprofiled_reason(const struct unprofiled *unprofiled);

/* "exited with status 0", "killed by SIGINT", "still running" ... Interned. */
const char *process_ending_text(const struct process *process);

static inline const struct thread *process_thread(const struct process *process, int32_t thread) {
    return thread == NONE ? &process->nobody : &process->threads[thread];
}

/* On the clock that the processes of a host share. */
static inline int64_t process_clock_ns(const struct process *process, int64_t time_ns) {
    return MIN(process->start_monotonic_ns, PROFILE_MAX_TIME_NS) + MIN(time_ns, 2 * PROFILE_MAX_TIME_NS);
}

/* Whether two processes ran on one host at one time, and so may have waited for each other. */
static inline bool process_meets(const struct process *a, const struct process *b) {
    return a == b || (a->host == b->host && process_clock_ns(a, 0) <= process_clock_ns(b, b->duration_ns) &&
                      process_clock_ns(b, 0) <= process_clock_ns(a, a->duration_ns));
}

static inline int32_t thread_index(const struct thread *thread) {
    return thread == &thread->process->nobody ? NONE : (int32_t)(thread - thread->process->threads);
}

/* The wrapped call or marker at the inner end of a stack, or NULL. */
static inline const char *process_wrapped_call(const struct process *process, int32_t stack) {
    return process->frames[process->stacks[stack].frame].label;
}

static inline int64_t process_span_ns(const struct process *process) {
    return process->to_ns - process->from_ns;
}

static inline int64_t slice_end_ns(const struct slice *slice) {
    return slice->start_ns + slice->duration_ns;
}

static inline bool slice_is_wait(const struct slice *slice) {
    return !slice->scope && slice->kind != KIND_RUNNING && slice->kind != KIND_OTHER;
}

/* Whether the process was stopped or seen from outside, so that what its threads were doing is of interest. */
bool process_was_interrupted(const struct process *process);

/* Whether the thread's wait is in a timed or clock form of its call. */
bool thread_can_time_out(const struct thread *thread);

/* Whether it has waited for long, with no time limit, in a process that was interrupted. */
bool thread_has_stood_still(const struct thread *thread);

static inline int64_t thread_waiting_ns(const struct thread *thread) {
    return MAX(thread->process->duration_ns - thread->waiting.since_ns, 0);
}
