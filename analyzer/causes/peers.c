#include "analyzer/causes/peers.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/causes/peer_edges.h"

enum { MOST_PEERS = 64, MOST_USERS = 4096 };

static GArray *new_peers(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct peer));
}

/* Keeps the heaviest, which stand for all. */
static void add_peer(GArray *peers, struct task *task, double weight) {
    struct peer *least = NULL;
    ARRAY_EACH (struct peer, peers, peer) {
        if (peer->task == task) {
            peer->weight += weight;
            return;
        }
        least = least && least->weight <= peer->weight ? least : peer;
    }
    if (!least || peers->len < MOST_PEERS)
        g_array_append_vals(peers, &(struct peer){task, weight}, 1);
    else if (least->weight < weight)
        *least = (struct peer){task, weight};
}

void peers_add(struct node *node, struct task *task, double time_ns) {
    if (time_ns <= 0 || task == node->task)
        return;
    node->peers = node->peers ?: new_peers();
    add_peer(node->peers, task, time_ns);
    node->peers_ns += time_ns;
}

static void divide_among(struct node *node, const GArray *peers, double time_ns) {
    double total = 0;
    ARRAY_EACH (const struct peer, peers, peer)
        total += peer->weight;
    ARRAY_EACH (const struct peer, peers, peer)
        peers_add(node, peer->task, total > 0 ? time_ns * peer->weight / total : 0);
}

static void add_user(struct graph *graph, int64_t channel, const struct thread *thread, const struct row *row) {
    GArray *users = g_hash_table_lookup(graph->users, GSIZE_TO_POINTER(channel));
    if (!users)
        g_hash_table_insert(graph->users, GSIZE_TO_POINTER(channel),
                            users = g_array_new(FALSE, FALSE, sizeof(struct sample)));
    if (users->len < MOST_USERS)
        g_array_append_vals(users, &(struct sample){thread, row, NONE, row ? row->channels.count : thread->lifetime_ns},
                            1);
}

/* With no row, a thread is listed under its own id, and a main thread also under its parent's, negated. */
static void list_users(struct graph *graph, const struct process *process) {
    ROWS_EACH (process, TABLE_CHANNELS, row)
        if (row->thread != NONE && row->channel)
            add_user(graph, row->channel, &process->threads[row->thread], row);
    THREADS_EACH (process, thread)
        if (thread->tid < FIRST_OBJECT_CHANNEL)
            add_user(graph, thread->tid, thread, NULL);
    if (process->thread_count && process->ppid > 0)
        add_user(graph, -process->ppid, process->threads, NULL);
}

/* Whether that use of a channel can end a wait of that kind. */
static bool can_end_wait(int kind, int32_t channel, const struct row *use) {
    if (kind_is_lock(kind) && channel < FIRST_OBJECT_CHANNEL)
        return !use;
    if (!use)
        return false;
    if (channel < FIRST_OBJECT_CHANNEL || kind_has_waker(kind))
        return use->kind == KIND_RUNNING;
    return use->kind == (kind == KIND_READ ? KIND_WRITE : kind == KIND_WRITE ? KIND_READ : kind);
}

static GArray *find_users(struct graph *graph, const struct thread *thread, int kind, int64_t channel) {
    GArray *peers = new_peers();
    const GArray *users = channel ? g_hash_table_lookup(graph->users, GSIZE_TO_POINTER(channel)) : NULL;
    if (users)
        SAMPLES_EACH (users, user)
            if (user->thread != thread && process_meets(thread->process, user->thread->process) &&
                (channel < 0 || can_end_wait(kind, (int32_t)channel, user->row)))
                add_peer(peers, graph_task(graph, user->thread), (double)user->value);
    return peers;
}

GArray *peers_on_channel(struct graph *graph, const struct thread *thread, int kind, int32_t channel) {
    return find_users(graph, thread, kind, channel);
}

GArray *peers_in_children(struct graph *graph, const struct process *process) {
    return find_users(graph, &process->nobody, KIND_CHILD, -process->pid);
}

static void link_to_exits(struct node *node, const GArray *peers, double time_ns) {
    double most_ns = 0;
    unsigned shorter = 0;
    ARRAY_EACH (const struct peer, peers, peer)
        most_ns = MAX(most_ns, peer->weight);
    ARRAY_EACH (const struct peer, peers, peer)
        shorter += PERCENT_OF(peer->weight, STRAGGLER_LIFE_PERCENT) <= most_ns;
    node->awaits_exits = peers->len;
    node->has_straggler = shorter && shorter >= PERCENT_OF(peers->len, STRAGGLER_OTHERS_PERCENT);
    divide_among(node, peers, time_ns);
}

static GArray *joinable(struct graph *graph, const struct thread *joiner) {
    GArray *peers = new_peers();
    THREADS_EACH (joiner->process, thread)
        if (thread != joiner && (thread->ended || thread->tid == joiner->waiting.owner_tid))
            add_peer(peers, graph_task(graph, thread), (double)thread->lifetime_ns);
    return peers;
}

static void follow_channel(struct graph *graph, const struct process *process, const struct row *row) {
    struct task *task = graph_task(graph, &process->threads[row->thread]);
    struct node *node = graph_find(graph, task->thread, row->stack);
    if (!node || row->kind == KIND_RUNNING)
        return;
    const struct thread *thread = task->thread;
    bool is_current = thread->waiting.kind != KIND_RUNNING && thread->waiting.stack == row->stack &&
                      thread->waiting.channel == row->channel;
    double time_ns = (double)row->channels.wait_ns + (is_current ? (double)thread->waiting.kept_ns : 0);
    node->has_channel |= row->channel >= FIRST_OBJECT_CHANNEL;
    if (time_ns < ppm_of(graph->span_ns, PEER_LEAST_WAIT_PPM_OF_RUN) / MOST_PEERS)
        return;
    g_autoptr(GArray) peers = peers_on_channel(graph, thread, row->kind, row->channel);
    if (peers->len || row->channel != process->pid || kind_is_lock(row->kind)) {
        divide_among(node, peers, time_ns);
        return;
    }
    /* A signal that no thread of the run sent is taken to be a child's exit. */
    g_autoptr(GArray) children = peers_in_children(graph, process);
    link_to_exits(node, children, time_ns);
}

static void find_peers(struct graph *graph, const struct process *process) {
    ROWS_EACH (process, TABLE_CHANNELS, row)
        if (row->thread != NONE)
            follow_channel(graph, process, row);
    ROWS_EACH (process, TABLE_WAITS, row) {
        struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
        if (row->thread == NONE || node->time_ns < ppm_of(graph->span_ns, PEER_LEAST_WAIT_PPM_OF_RUN))
            continue;
        if (row->kind == KIND_JOIN || row->kind == KIND_CHILD) {
            g_autoptr(GArray) peers =
                row->kind == KIND_JOIN ? joinable(graph, node->task->thread) : peers_in_children(graph, process);
            link_to_exits(node, peers, (double)row->waits.blocked_ns);
        } else if (row->other_thread != NONE && !node->edges->len) {
            peers_add(node, graph_task(graph, &process->threads[row->other_thread]), (double)row->waits.blocked_ns);
        }
    }
}

static bool are_all_of(const GArray *peers, const struct process *process) {
    ARRAY_EACH (const struct peer, peers, peer)
        if (peer->task->thread->process != process)
            return false;
    return true;
}

/* A thread is a client if it writes to a channel before it reads from any. The rows are in the order of their first
 * use. An event loop is no client of its own process's threads: they only wake it. */
static void find_clients(struct graph *graph, const struct process *process) {
    g_autofree int *first_kinds = g_new0(int, process->thread_count + 1);
    ROWS_EACH (process, TABLE_CHANNELS, row) {
        bool transfers = row->channel >= FIRST_OBJECT_CHANNEL && (row->kind == KIND_READ || row->kind == KIND_WRITE);
        if (row->thread == NONE || !transfers)
            continue;
        g_autoptr(GArray) peers = peers_on_channel(graph, &process->threads[row->thread], row->kind, row->channel);
        if (peers->len && !first_kinds[row->thread])
            first_kinds[row->thread] = row->kind;
        struct node *node = graph_find(graph, &process->threads[row->thread], row->stack);
        if (node && peers->len && row->kind == KIND_READ && first_kinds[row->thread] == KIND_WRITE &&
            !(node->kind == KIND_POLL && are_all_of(peers, process)))
            node->is_request = node->task->is_client = true;
    }
}

void peers_link(struct graph *graph) {
    PROCESSES_EACH (graph->view->profile, process)
        list_users(graph, process);
    POINTERS_EACH (const struct process, graph->view->profile->partners, process)
        list_users(graph, process);
    PROCESSES_EACH (graph->view->profile, process) {
        find_clients(graph, process);
        find_peers(graph, process);
    }
    GRAPH_EACH (graph->nodes, node) {
        double left_ns = MAX(node->time_ns - node_caused_ns(node), 0);
        /* Look-ups of descriptors are rate-limited, so the rows are a sample of such a node's waits. */
        bool is_sampled = node->kind == KIND_READ || node->kind == KIND_WRITE;
        node->peers_ns = is_sampled && node->peers_ns > PERCENT_OF(node->time_ns, PEER_LEAST_SAMPLE_PERCENT)
                             ? left_ns
                             : MIN(node->peers_ns, left_ns);
    }
    peer_edges_link(graph);
}
