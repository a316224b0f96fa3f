/* The wait-for graph of a whole run. A node is what one thread did at one stack, and an edge leads from a wait to what
 * the lock's holder or the waker did meanwhile. Filters do not apply. Times are nanoseconds, as doubles, since they are
 * divided. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/view/view.h"

enum { NODE_SHARES = 8 };

/* Whether a wait is idle time or delays work: see wait_class.h. */
enum wait_class { WAIT_CLASS_IDLE, WAIT_CLASS_UNSURE, WAIT_CLASS_WORK };

enum origin_type { ORIGIN_IS_WAIT, ORIGIN_IS_LOCK, ORIGIN_IS_RUNNING, ORIGIN_IS_RUN_QUEUE };

/* A root cause, where chains of waits end: the waits at one site, the holds of one lock, the running of one thread
 * group, or the run queue. */
struct origin {
    const void *name; /* the key, up to `wait_class`: a place, a lock's name, a group, or NULL */
    enum origin_type type;
    int kind;
    enum wait_class wait_class;
    double total_ns; /* of those waits or that running, which no thread can have waited longer for; else 0 */
    UT_hash_handle hh;
};

struct origin_share {
    const struct origin *origin;
    double part; /* of a node's time, from 0 to 1 */
};

struct edge {
    struct node *to;
    double time_ns;
    const char *lock; /* that `to` held; or NULL */
};

/* A thread that may have ended a node's waits. */
struct peer {
    struct task *task;
    double weight;
};

struct node {
    struct task *task; /* the key, with `stack` */
    int32_t stack;     /* of a wait, or where a running thread woke or unlocked; NONE for all its running */
    int kind;
    double time_ns, woken_ns; /* blocked; the part that another thread ended */
    int64_t count, woken_count;
    int64_t longest_ns;         /* of those that have ended */
    int32_t object;             /* its entry among the locks: what it mostly waited on; or NONE */
    const char *lock;           /* the name, if that is or behaves as a lock */
    const char *held_lock;      /* the lock for which others waited longest meanwhile, or NULL */
    double held_ns;             /* how long they waited */
    double holding_ns;          /* blocked with any pthread lock held */
    size_t depth;               /* of its site, in functions that are no wrappers */
    GArray *edges;              /* with `unlinked_ns` they sum to `time_ns` at most; the rest is the node's own */
    double unlinked_ns;         /* caused by other threads, but with no edge to say how */
    GArray *peers;              /* or NULL */
    double peers_ns;            /* the time to be attributed to them */
    bool has_channel;           /* it waits on a pipe or a socket, */
    bool is_request;            /* for the answer to what the thread sent */
    bool awaits_exits;          /* it joins threads or waits for children, */
    bool has_straggler;         /* and one of those took much longer than most */
    bool is_named_lock;         /* a futex wait in a function that is named for locking */
    bool is_parked;             /* a lock wait that is idle time */
    bool interrupts_work;       /* it cannot be a wait for work */
    enum wait_class wait_class; /* of its own time */
    struct origin_share shares[NODE_SHARES]; /* its largest origins, largest first */
    double unattributed_part;                /* all others; with the shares it sums to 1 */
    UT_hash_handle hh;
};

/* The threads of one program that have one role. */
struct thread_group {
    const char *program, *role; /* the key */
    GPtrArray *tasks;
    double lifetime_ns;
    bool is_awaited; /* a main thread is in it, or waits for it */
    UT_hash_handle hh;
};

/* One thread's part of the graph. */
struct task {
    const struct thread *thread; /* the key */
    struct thread_group *group;
    GPtrArray *waits; /* its nodes, except for those of running */
    struct node *running;
    double waited_ns;      /* the sum of `waits` */
    const char *held_lock; /* the lock that it held longest while it ran and a thread waited; or NULL */
    double held_ns;
    bool is_client; /* on a connection, it wrote before it read */
    UT_hash_handle hh;
};

struct graph {
    struct view *view;
    double span_ns;
    struct node *nodes;
    struct task *tasks;
    struct thread_group *groups;
    struct origin *origins;
    GHashTable *lock_names; /* by a process's id, those of its locks that were inferred */
    GHashTable *users;      /* by channel, a GArray of struct sample: the rows of `channels` */
};

#define GRAPH_EACH(head, each) for (__typeof__(*(head)) *(each) = (head); (each); (each) = (each)->hh.next)

/* The view's, made when first asked for. */
struct graph *graph_of(struct view *view);

/* Creates it if need be. */
struct task *graph_task(struct graph *graph, const struct thread *thread);

/* NULL if the thread has no node there. */
struct node *graph_find(const struct graph *graph, const struct thread *thread, int32_t stack);

/* Adds to the edge if there is one. */
void graph_link(struct node *from, struct node *to, double time_ns, const char *lock);

static inline const struct thread *thread_group_first(const struct thread_group *group) {
    return ((const struct task *)group->tasks->pdata[0])->thread;
}

/* Its role, or the program's name in full where the kernel has cut that short. */
const char *thread_group_name(const struct thread_group *group);

static inline bool task_is_main(const struct task *task) {
    return task->thread == task->thread->process->threads;
}

static inline const struct process *node_process(const struct node *node) {
    return node->task->thread->process;
}

/* The time that is not its own. */
static inline double node_caused_ns(const struct node *node) {
    double time_ns = node->unlinked_ns;
    ARRAY_EACH (const struct edge, node->edges, edge)
        time_ns += edge->time_ns;
    return time_ns;
}

/* Back to an integer, within range even if the profile is damaged. */
static inline int64_t graph_whole_ns(double time_ns) {
    return (int64_t)CLAMP(time_ns, 0, (double)PROFILE_MAX_TIME_NS);
}
