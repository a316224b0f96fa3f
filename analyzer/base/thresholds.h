/* Every number that decides a finding, the class of a wait, or what counts as a lock or a wrapper.
 * Capacities and the limits of searches decide nothing, and stay in their own files.
 *
 * A name ends in its unit. _TIMES is a factor, and _OF_RUN is a part of the run's length. Most values were chosen by
 * their results on tests/corpus, so score it after a change. The pages under docs/ quote some of them. */
#pragma once

#include <stdint.h>

/* Wrappers by behaviour: view/wrappers_inferred.h */
enum {
    WRAPPER_SMALL_BYTES = 384,  /* of machine code */
    WRAPPER_LAYER_BYTES = 3072, /* the inner layers of a lock or a queue may be this large */
    WRAPPER_LEAST_CALLERS = 3,
    WRAPPER_OF_SLEEP_LEAST_CALLERS = 2,
    WRAPPER_OF_ALLOCATOR_LAYERS = 2,    /* through which its callers are counted */
    WRAPPER_MAIN_USE_TIMES = 10,        /* over all else that it leads to */
    WRAPPER_LEAST_SPREAD_PERCENT = 150, /* of the largest size or sleep that it is asked for, to the smallest */
};

/* Objects that serve as locks: causes/lock_waits.h, lock_names.h */
enum {
    INFERRED_LOCK_LEAST_RELEASES_PERCENT = 30, /* of its waits, after which the waiter signalled it */
    SITE_OF_LOCK_LEAST_PERCENT = 95,           /* of its waiting, for the part of it that a cut gives no stack */
    NAMED_LOCK_LEAST_PERCENT_OF_RUN = 10,      /* for a wait that never ended, where a name is the only evidence */
};

/* Sleep outside wrapped calls: check/unclassified.h */
enum {
    UNWRAPPED_ERROR_NS = 5000000,        /* a thread that never slept may have this much unexplained, and this */
    UNWRAPPED_ERROR_PERCENT_OF_LIFE = 2, /* part more: a hypervisor takes time, and waking does */
    UNWRAPPED_SHORTEST_SLEEP_NS = 1000,  /* bounds how many waits it may hide */
};

/* Who ended a wait: causes/peers.h, peer_edges.h */
enum {
    PEER_LEAST_WAIT_PPM_OF_RUN = 500, /* no peer is sought for less */
    PEER_LEAST_SAMPLE_PERCENT = 10,   /* of a site's reads or writes, for those with a known peer to stand for all */
    PEER_WAKING_NS = 5000000,         /* from a wake or an exit until the waiter runs */
    PEER_EXIT_SLACK_PERCENT = 5,      /* of a long wait for an exit, where that is more */
    PEER_WAKE_SLACK_PERCENT = 25,     /* of a short wait for a wake, where that is less */
    PEER_LEAST_ALIVE_PERCENT = 50,    /* of a wait that has not ended */
    PEER_SLICED_MEAN_NS = 1000000,    /* a shorter wait is kept as a slice only by chance */
    STRAGGLER_LIFE_PERCENT = 150,     /* of the lives of other joined threads, */
    STRAGGLER_OTHERS_PERCENT = 50,    /* and of this many of them */
};

/* Idle or work: causes/wait_class.h, idle.h */
enum {
    LOOP_MOST_DEPTH_FRAMES = 3,        /* a wait this near to its thread's start may be the event loop */
    LOOP_LEAST_PERCENT_OF_LIFE = 2,    /* for a repeated wait for another thread to be one */
    BELOW_LOOP_LEAST_FRAMES = 3,       /* a wait this much deeper than the loop is part of the work, */
    BELOW_LOOP_DEPTH_PERCENT = 150,    /* if it is also this deep in proportion */
    MOST_OF_LIFE_PERCENT = 50,         /* a thread that waits so long at one site has nothing else to do */
    TIMED_OUT_WOKEN_PERCENT = 50,      /* with less of its time ended by other threads, a wait mostly times out */
    OFTEN_LEAST_WAITS = 5,             /* this many show a flow of work, */
    OFTEN_LONGEST_MEAN_NS = 250000000, /* if they are short */
    PARKED_LOOP_HOLDING_PERCENT = 50,  /* of its polls, for which an event loop keeps the lock */
    PARKED_LOOP_POLLS_TIMES = 4,       /* the waits for that lock */
    PARKED_FELLOW_DEEPER_FRAMES = 1,   /* a worker takes the lock, and waits for work in the next call */
    AWAITED_LEAST_PERCENT_OF_RUN = 5,  /* for which a main thread waits for a group, directly or not */
    PRODUCER_LEAD_PPM_OF_RUN = 2000,   /* by which a producer ends before its consumer, */
    PRODUCER_LEAD_PERCENT_OF_WAIT = 50,
    SHUTDOWN_LAST_PERCENT_OF_RUN = 5,
    SHUTDOWN_WAITS_PER_WAKE_TIMES = 2, /* with more, the other waits were timeouts */
    HOLDING_LEAST_PERCENT = 25,        /* of the time at a stack, for it to count as a hold of the lock */
    STALLED_LEAST_WORK_PERCENT = 50,   /* of a wait for work, that must end in work */
};

/* Ranking: causes/ranking.h */
enum {
    OFF_PATH_WEIGHT_PERCENT = 40,    /* of a loss that is not on the critical path */
    UNSURE_WEIGHT_PERCENT = 25,      /* of a loss that may be idle time */
    JOIN_VICTIM_WEIGHT_PERCENT = 1,  /* so that a chain starts at a join only if it has no other start */
    SELDOM_MEAN_PERCENT_OF_RUN = 5,  /* a thread whose waits for work are so long is seldom given any, */
    SELDOM_LEAST_SHARE_PERCENT = 60, /* and loses time only to an origin with this much of them */
};

/* The function in which a thread ran: causes/running.h */
enum {
    RUNNING_LEAST_SAMPLES = 5,
    RUNNING_FUNCTION_PERCENT = 50, /* of the samples */
    HELPER_MOST_BYTES = 256,       /* of machine code */
    HELPER_CLOCK_PERCENT = 50,     /* of its samples, for one that only reads the clock */
    HELPER_ELSEWHERE_PERCENT = 20, /* of its samples that may be under other callers than the one named */
};

/* Hangs: causes/hangs.h, stuck.h */
enum {
    HANG_LEAST_WAIT_NS = 1000000000,
    SELF_DEADLOCK_LEAST_NS = 1000000, /* a thread that has just got its lock may not yet have cleared its wait */
    HANG_OVER_LONGEST_WAKE_TIMES = 2, /* the longest wait there that did end */
    HANG_OVER_LONGEST_LOCK_TIMES = 10,
    HANG_OVER_TICK_TIMES = 4, /* a timer thread's current wait */
    TIMER_MOST_CPU_PERCENT = 10,
};

/* Single slow waits: figures/slices.h */
enum {
    SLICE_CAUSE_LEAST_PERCENT = 10,     /* of the wait, for a cause to be named */
    SLICE_WAKER_BLOCKED_PERCENT = 50,   /* of the wait, for the waker's own wait to be the cause */
    SLICE_CAUSE_SAME_WAIT_PERCENT = 90, /* of the cause's own wait, for that not to be listed again */
    SPIKE_LEAST_NS = 10000000,
    SPIKE_OVER_USUAL_TIMES = 20,
    SPIKE_LEAST_OTHER_WAITS = 20,
    SPIKE_MOST_UNUSUAL_WAITS = 5,    /* of a site's slowest, which are left out of its usual time */
    SPIKE_CULPRIT_PERCENT = 50,      /* of the wait, for its cause to be the culprit */
    SPIKE_LARGE_NS = 100000000,      /* a smaller one ranks last, */
    SPIKE_LARGE_PERCENT_OF_SITE = 5, /* as does one that is little of its site's time */
    SPIKE_WEIGHT_TIMES = 3,          /* one request feels all of it, so it ranks above as much in small waits */
};

/* Findings about time */
enum {
    TIME_MATTERS_LEAST_NS = 1000000,
    LOCK_LEAST_PER_MILLE_OF_RUN = 10, /* these five are what one group of threads must lose */
    STALL_LEAST_PER_MILLE_OF_RUN = 100,
    BOTTLENECK_LEAST_PER_MILLE_OF_RUN = 250,
    STARVATION_LEAST_PER_MILLE_OF_RUN = 250,
    IDLE_LEAST_PER_MILLE_OF_RUN = 250,
    IDLE_MOST_CPU_PERCENT_OF_LIFE = 50, /* of the process */
    WAITER_LEAST_PERCENT_OF_WORST = 10, /* for a group to be named among those that waited */
    LOCK_LEAST_OWN_PERCENT = 25,        /* of its waits that end in its holds; else it is a link in another chain */
    LOCK_SOLE_HOLDER_TIMES = 2,         /* all other blame, for no second holder to be named */
    STARVED_LEAST_PERCENT_OF_LIFE = 10, /* in the run queue, for a thread to count */
    STARVATION_LEAST_PERCENT_OF_CPU = 50,
    STARVATION_LEAST_NS = 50000000,
    UNEXPLAINED_LEAST_PER_MILLE_OF_RUN = 250,
    UNEXPLAINED_LEAST_NS = 100000000,
    CPU_LEAST_PER_MILLE_OF_RUN = 50,
    UNNAMED_SITE_CALLER_PERCENT = 50, /* of a site with no name, for its caller to be named too */
};

/* Findings about memory. _OF_PEAK is of the heap's peak. */
enum {
    MEMORY_LEAST_BYTES = 1 << 20,
    LOST_MAPPINGS_LEAST_BYTES = 1 << 20,
    LEAK_CYCLE_LEAST_PERCENT = 10,  /* of the leaked bytes, for the finding to name it */
    LEAK_LARGE_PERCENT_OF_PEAK = 1, /* a smaller leak ranks among the costs, and not the faults */
    RETENTION_LEAST_PERCENT_OF_PEAK = 5,
    RETENTION_LEAST_LIVE_PERCENT = 50,    /* with less still live, it has been freed since the scan */
    RETENTION_MANY_BLOCKS = 8,            /* the step of a path that has so many adds the entries */
    UNTOUCHED_LEAST_PERCENT_OF_PEAK = 25, /* for sites to rank by what is resident */
    TREE_MISS_LEAST_PERCENT = 5,          /* of the PSS, that looks may have missed, for the report to say so */
    TOUCHED_LEAST_PERCENT = 25,           /* of what is kept or lost, for that to rank above the peak */
    LARGE_SITE_LEAST_PERCENT_OF_RSS = 15,
    LARGE_SITE_LEAST_BYTES = 16 << 20,
    CHURN_LEAST_ALLOCATIONS = 100000,
    CHURN_LEAST_PERCENT = 25,
    REGROWTH_LEAST_REALLOCS = 1000,
    REGROWTH_COPYING_LEAST_REALLOCS = 100, /* if they copied MEMORY_LEAST_BYTES */
    REGROWTH_LARGE_PEAK_TIMES = 4,         /* copied, to rank above the peak */
};

/* Growth */
enum {
    GROWTH_LEAST_NS = 500000000,
    GROWTH_LEAST_PERCENT_OF_PEAK = 2,
    GROWTH_PERIODS = 5,                    /* the first is start-up */
    GROWTH_LEAST_PERCENT_OF_MEAN = 50,     /* that each later period adds, so that what levels off does not count */
    GROWTH_EXIT_PERCENT_OF_LIFE = 5,       /* many programs free everything as they exit */
    GROWTH_LEAST_PERCENT_OF_PREVIOUS = 25, /* for a further site to be named */
};

/* Fragmentation. _OF_FREE is of what is free but resident. */
enum {
    FRAGMENTATION_LEAST_BYTES = 8 << 20,
    FRAGMENTATION_AT_END_PERCENT_OF_RSS = 25,
    FRAGMENTATION_AT_PEAK_PERCENT_OF_RSS = 50,
    FRAGMENTATION_PINNED_PERCENT_OF_RSS = 75, /* so much counts however briefly it lasted */
    FRAGMENTATION_LEAST_NS = 100000000,       /* nearly every program frees much just before it ends or trims */
    FRAGMENTATION_LEAST_PERCENT_OF_LIFE = 5,
    FRAGMENTATION_OVER_PERCENT_OF_FREE = 50, /* it has ended once so much is reused or returned */
    FRAGMENTATION_CAUSE_PERCENT_OF_FREE = 20,
    FRAGMENTATION_LEAST_ARENAS = 3,
    FRAGMENTATION_FALL_PERCENT_OF_FREE = 2,    /* between two points far apart, so much shows that freeing went on */
    FRAGMENTATION_LEAST_RISE_BYTES = 64 << 10, /* so much shows that the program was still at work */
    COPY_ON_WRITE_LEAST_BYTES = 16 << 20,
    COPY_ON_WRITE_LEAST_PERCENT_OF_RSS = 10, /* of the largest process */
};

static inline int64_t percent_of_integer(int64_t whole, int percent) {
    return (int64_t)((__int128)whole * percent / 100);
}

static inline double percent_of_double(double whole, int percent) {
    return whole * percent / 100;
}

/* A part of an integer is rounded towards zero. */
#define PERCENT_OF(whole, percent)                                                                                     \
    _Generic((whole), double : percent_of_double, default : percent_of_integer)(whole, percent)

static inline double ppm_of(double whole, int parts_per_million) {
    return whole * parts_per_million / 1e6;
}
