/* A finding, as data. What to report has all been decided; wording/ only puts the fields into a sentence.
 * What a finding points to belongs to its view. */
#pragma once

#include "analyzer/causes/running.h"
#include "analyzer/causes/stuck.h"
#include "analyzer/figures/slices.h"
#include "analyzer/memory/lost.h"
#include "analyzer/memory/residence.h"
#include "analyzer/memory/retention.h"

/* Each with its public name, which docs/analyzer.md explains, and its member of struct finding. */
#define FINDING_KINDS(KIND)                                                                                            \
    KIND(OUT_OF_MEMORY, "out-of-memory", out_of_memory)                                                                \
    KIND(DEADLOCK, "deadlock", deadlock)                                                                               \
    KIND(HANG, "hang", hang)                                                                                           \
    KIND(LOCK_ORDER, "lock-order", lock_order)                                                                         \
    KIND(SPIKE, "spike", spike)                                                                                        \
    KIND(LOCK, "lock", lock)                                                                                           \
    KIND(STALL, "stall", stall)                                                                                        \
    KIND(IDLE, "idle", stall)                                                                                          \
    KIND(BOTTLENECK, "bottleneck", bottleneck)                                                                         \
    KIND(STARVATION, "starvation", starvation)                                                                         \
    KIND(UNEXPLAINED, "unexplained", unexplained)                                                                      \
    KIND(CPU, "cpu", cpu)                                                                                              \
    KIND(LEAK, "leak", leak)                                                                                           \
    KIND(LOST_MAPPING, "lost-mapping", lost_mapping)                                                                   \
    KIND(GROWTH, "growth", growth)                                                                                     \
    KIND(FRAGMENTATION, "fragmentation", fragmentation)                                                                \
    KIND(COPY_ON_WRITE, "copy-on-write", copy_on_write)                                                                \
    KIND(RETENTION, "retention", retention)                                                                            \
    KIND(REGROWTH, "regrowth", regrowth)                                                                               \
    KIND(MAPPED, "mapped", mapped)                                                                                     \
    KIND(PEAK, "peak", peak)                                                                                           \
    KIND(LARGE_SITE, "peak", large_site)                                                                               \
    KIND(CHURN, "churn", churn)

#define FINDING_KIND_ID(id, name, member) FINDING_##id,
enum finding_kind { FINDING_KINDS(FINDING_KIND_ID) };

enum { FINDING_LINKS = 6, FINDING_WAITERS = 3, FINDING_HOLDERS = 2, FINDING_CYCLE = 8, FINDING_SITES = 3 };

/* One site's part of a total. */
struct site_share {
    const struct location *site;   /* NULL if there is none */
    const struct location *caller; /* of most of it, if the site has no name; or NULL */
    int64_t value, total;
};

/* One thread of a chain of waits. */
struct link {
    const struct thread *thread; /* NULL past the chain's end */
    const char *name;            /* of its group */
    int32_t stack;               /* NONE for all of its running */
    int kind;
    const char *lock; /* that it waits for, or NULL */
    bool awaits_exit; /* of the next */
    int64_t time_ns;
};

/* The longest that a thread of one group waited for the culprit. */
struct group_wait {
    const struct thread_group *group; /* NULL past the last */
    int64_t time_ns;
};

/* A thread that was still waiting when the profile was taken. */
struct blocked_thread {
    const struct thread *thread;
    const struct thread *blocker; /* or NULL */
    const char *lock;             /* or NULL */
};

/* Of the latest failure at one site. */
struct out_of_memory_finding {
    int32_t stack;
    int64_t bytes;      /* FAILURE_MOST_BYTES stands for more */
    int64_t held_bytes; /* of heap and mappings */
    int64_t count;      /* of failures at that stack */
};

struct deadlock_finding {
    struct blocked_thread cycle[FINDING_CYCLE];
    unsigned length; /* may be more than are kept */
};

struct hang_finding {
    enum stuck_reason reason;
    struct blocked_thread waiter;
    int64_t wait_ns;
    bool is_lower_bound;             /* the process died unseen */
    const struct location *taken_at; /* where the blocker took the lock; NULL if that was not recorded */
};

struct lock_order_finding {
    const GArray *cycle; /* of struct lock_order */
};

struct spike_finding {
    struct slow_wait wait;
    const char *lock; /* or NULL */
};

enum holder_state {
    HOLDER_HAND_OFF,
    HOLDER_UNKNOWN,
    HOLDER_WITHOUT_SITE, /* it ran, and had not yet unlocked */
    HOLDER_AT_SITE,
};

struct lock_holder {
    enum holder_state state;
    const struct thread *thread;
    const struct function *start_function; /* of the thread, or NULL */
    const struct location *site;
    int kind; /* of its own wait there, or KIND_RUNNING */
    int64_t blame_ns;
};

struct lock_finding {
    const char *name;
    int64_t wait_ns, blame_ns;
    struct lock_holder holders[FINDING_HOLDERS];
    unsigned holder_count;
    const struct thread_group *group; /* of the first holder, with `running` */
    struct running running;
    bool needs_cpu_event;
    bool is_indirect; /* the chain tells more than the holders do */
};

struct stall_finding {
    const struct thread *thread; /* one of those that were blocked */
    int32_t stack;
    int64_t blocked_ns, count;
    struct group_wait waiters[FINDING_WAITERS];
    bool lacks_waker; /* a thread should end such a wait, but mostly none did */
};

struct bottleneck_finding {
    const struct thread_group *group;
    int64_t cpu_ns, lifetime_ns; /* the first is 0 if it is not known */
    struct running running;
    const struct location *woke_at; /* where it woke the waiter, if no samples name a function; or NULL */
    struct group_wait waiters[FINDING_WAITERS];
    bool needs_cpu_event;
};

struct starvation_finding {
    int64_t threads, queued_ns, cpu_ns;
    int64_t cpus;                    /* allowed; 0 if that is not known */
    const struct process *throttled; /* by its cgroup; or NULL */
    bool is_crowded_out;             /* by other programs */
    const struct thread_group *worst;
};

struct unexplained_finding {
    const struct thread *thread;
    int64_t time_ns;
    struct site_share top; /* of the samples of the wall event */
    const char *call;      /* the system call there, or NULL */
    bool needs_wall_event;
};

struct cpu_finding {
    int64_t cpu_ns;
    struct site_share top;
};

/* A struct leak_cycle, with its first sites. */
struct named_cycle {
    int64_t count, bytes;
    const struct location *sites[FINDING_CYCLE];
    unsigned site_count; /* may be more than are kept */
};

struct leak_finding {
    int64_t bytes, direct_bytes, blocks;
    struct site_share top;
    struct named_cycle cycle; /* the largest; its count is 0 if none matters */
};

struct lost_mapping_finding {
    int64_t bytes, count;
    struct site_share sites[FINDING_SITES];
    unsigned site_count; /* may be more than are kept */
};

struct growth_finding {
    const struct location *site;
    bool is_mapped;
    int64_t bytes_per_second, bytes;
    bool needs_leaks_event;
};

/* A cause that is too small to report is 0. */
struct fragmentation_finding {
    int64_t time_ns, free_bytes, resident_bytes;
    bool needs_scan;                     /* so no cause is known */
    int64_t pinned_bytes, pinning_bytes; /* free bytes on live blocks' pages; the top site's live bytes */
    struct site_share pinning;
    int64_t whole_page_bytes;
    bool is_glibc;
    int64_t arenas, other_arena_bytes; /* free in all but the largest */
    int64_t arena_top_bytes;
};

struct copy_on_write_finding {
    int64_t bytes;
    int64_t children; /* 0 if their parent is not in the view */
    struct site_share top;
};

struct retention_finding {
    const struct retention *path;
};

struct regrowth_finding {
    const struct location *site;
    int64_t reallocs, mean_added_bytes, copied_bytes;
};

struct mapped_finding {
    int64_t resident_bytes;
    struct site_share top;
    enum part part; /* of the top site */
};

struct peak_finding {
    int64_t bytes;
    bool is_partly_resident; /* then `top` is of the part that was */
    struct site_share top;
};

struct large_site_finding {
    int64_t bytes;
    struct site_share share; /* of all resident memory */
};

struct churn_finding {
    int64_t temporary, allocations;
    struct site_share top;
};

struct finding {
    enum finding_kind kind;
    const struct metric *metric;   /* that shows more of it, or NULL */
    const struct process *process; /* that it is about; NULL if it is about several */
    bool is_about_several;
    const char *function, *thread;    /* the labels of the code to change; NULL when none is named */
    int64_t saving_ns;                /* of the run, for a finding that is ranked by it; else 0 */
    struct link chain[FINDING_LINKS]; /* each waits for the next */
    union {
        struct out_of_memory_finding out_of_memory;
        struct deadlock_finding deadlock;
        struct hang_finding hang;
        struct lock_order_finding lock_order;
        struct spike_finding spike;
        struct lock_finding lock;
        struct stall_finding stall;
        struct bottleneck_finding bottleneck;
        struct starvation_finding starvation;
        struct unexplained_finding unexplained;
        struct cpu_finding cpu;
        struct leak_finding leak;
        struct lost_mapping_finding lost_mapping;
        struct growth_finding growth;
        struct fragmentation_finding fragmentation;
        struct copy_on_write_finding copy_on_write;
        struct retention_finding retention;
        struct regrowth_finding regrowth;
        struct mapped_finding mapped;
        struct peak_finding peak;
        struct large_site_finding large_site;
        struct churn_finding churn;
    };
};

const char *finding_kind_name(enum finding_kind kind);
