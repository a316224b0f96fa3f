#include "analyzer/causes/hangs.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/base/words.h"
#include "analyzer/causes/peers.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_BLOCKERS = 64 }; /* readers of one lock that are followed */

enum colour { UNSEEN, ON_PATH, DONE, IN_DEADLOCK };

struct waiter {
    GPtrArray *blockers;
    unsigned next_blocker;
    enum colour colour;
};

#define ADDRESS_KEY(address) ((void *)(uintptr_t)(address))

static void add_to_list(GHashTable *lists, int64_t key, const struct thread *thread) {
    GPtrArray *list = g_hash_table_lookup(lists, ADDRESS_KEY(key));
    if (!list) {
        list = g_ptr_array_new();
        g_hash_table_insert(lists, ADDRESS_KEY(key), list);
    }
    if (list->len < MAX_BLOCKERS)
        g_ptr_array_add(list, (void *)thread);
}

static GHashTable *new_lists(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

bool hangs_awaits_lock(const struct thread *thread) {
    int kind = thread->waiting.kind;
    /* A call of stdio has an address only while another thread has the stream. */
    return kind_is_lock(kind) || ((kind == KIND_READ || kind == KIND_WRITE) && thread->waiting.address);
}

/* Whether a thread of another process was still there when this one's wait was seen. */
static bool is_present(const struct thread *other, const struct thread *thread) {
    return process_was_interrupted(other->process) && process_meets(other->process, thread->process) &&
           (process_died_unseen(other->process) || process_clock_ns(other->process, other->process->duration_ns) >
                                                       process_clock_ns(thread->process, thread->waiting.since_ns));
}

static void add_present(GPtrArray *blockers, const GArray *peers, const struct thread *thread) {
    ARRAY_EACH (const struct peer, peers, peer) {
        const struct thread *other = peer->task->thread;
        if (!other->ended && (other->process == thread->process || is_present(other, thread)))
            g_ptr_array_add(blockers, (void *)other);
    }
}

/* A holder that maps a shared lock at another address is found by the owner's id, read when the wait began. */
static void add_holders_in_other_processes(GPtrArray *blockers, struct graph *graph, GHashTable *holders,
                                           const struct thread *thread) {
    const GPtrArray *alike = g_hash_table_lookup(holders, ADDRESS_KEY(thread->waiting.address));
    for (unsigned i = 0; alike && i < alike->len; i++)
        if (is_present(alike->pdata[i], thread))
            g_ptr_array_add(blockers, alike->pdata[i]);
    if (blockers->len || thread->waiting.channel >= FIRST_OBJECT_CHANNEL)
        return;
    g_autoptr(GArray) owners = peers_on_channel(graph, thread, thread->waiting.kind, thread->waiting.channel);
    add_present(blockers, owners, thread);
    if (blockers->len && !((const struct thread *)blockers->pdata[0])->hold_count)
        g_ptr_array_set_size(blockers, 0);
}

/* A wait that one of several could end has no blocker. */
static void add_only_peer(GPtrArray *blockers, struct graph *graph, const struct thread *thread) {
    int kind = thread->waiting.kind;
    if (!thread_has_stood_still(thread) || (kind != KIND_CHILD && thread->waiting.channel < FIRST_OBJECT_CHANNEL))
        return;
    g_autoptr(GArray) peers = kind == KIND_CHILD ? peers_in_children(graph, thread->process)
                                                 : peers_on_channel(graph, thread, kind, thread->waiting.channel);
    add_present(blockers, peers, thread);
    if (blockers->len > 1)
        g_ptr_array_set_size(blockers, 0);
}

static void link_waiters(struct hangs *hangs, struct graph *graph, const struct process *process,
                         GHashTable *all_holders) {
    g_autoptr(GHashTable) holders = new_lists();
    g_autoptr(GHashTable) by_tid = new_lists();
    g_autoptr(GHashTable) waiters = g_hash_table_new(NULL, NULL);
    THREADS_EACH (process, thread) {
        if (!thread->ended)
            add_to_list(by_tid, thread->tid, thread);
        if (kind_is_lock(thread->waiting.kind))
            g_hash_table_insert(waiters, ADDRESS_KEY(thread->waiting.address), (void *)thread);
        for (size_t i = 0; i < thread->hold_count; i++)
            add_to_list(holders, thread->holds[i].address, thread);
    }
    THREADS_EACH (process, thread) {
        /* A mutex's `owner_tid` was read when the wait began, so the lists of held locks decide. */
        GPtrArray *near = NULL;
        if (hangs_awaits_lock(thread))
            near = g_hash_table_lookup(holders, ADDRESS_KEY(thread->waiting.address));
        else if (thread->waiting.kind == KIND_JOIN && thread->waiting.owner_tid)
            near = g_hash_table_lookup(by_tid, ADDRESS_KEY(thread->waiting.owner_tid));
        g_autoptr(GPtrArray) blockers = near ? g_ptr_array_ref(near) : g_ptr_array_new();
        if (!near && kind_is_lock(thread->waiting.kind) && thread->waiting.channel)
            add_holders_in_other_processes(blockers, graph, all_holders, thread);
        else if (!near)
            add_only_peer(blockers, graph, thread);
        if (blockers->len) {
            g_hash_table_insert(hangs->blockers, (void *)thread, blockers->pdata[0]);
            g_hash_table_insert(
                hangs->waiters, (void *)thread,
                g_memdup2(&(struct waiter){.blockers = g_steal_pointer(&blockers)}, sizeof(struct waiter)));
        }
        for (size_t i = 0; i < thread->hold_count; i++) {
            void *waiter = g_hash_table_lookup(waiters, ADDRESS_KEY(thread->holds[i].address));
            if (waiter)
                g_hash_table_insert(hangs->waiter_by_held, (void *)&thread->holds[i], waiter);
        }
    }
}

static bool has_just_acquired(const struct thread *thread, const struct thread *blocker) {
    return thread == blocker && thread_waiting_ns(thread) < SELF_DEADLOCK_LEAST_NS &&
           !process_died_unseen(thread->process);
}

static void take_cycle(struct hangs *hangs, const struct thread *first, GPtrArray *path) {
    GPtrArray *cycle = g_ptr_array_new();
    unsigned start = 0;
    g_ptr_array_find(path, first, &start);
    for (unsigned i = start; i < path->len; i++) {
        ((struct waiter *)g_hash_table_lookup(hangs->waiters, path->pdata[i]))->colour = IN_DEADLOCK;
        g_ptr_array_add(cycle, path->pdata[i]);
        g_hash_table_insert(hangs->blockers, path->pdata[i], path->pdata[i + 1 < path->len ? i + 1 : start]);
    }
    g_ptr_array_set_size(path, (int)start);
    g_ptr_array_add(hangs->deadlocks, cycle);
}

static void search_from(struct hangs *hangs, const struct thread *start) {
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_ptr_array_add(path, (void *)start);
    while (path->len) {
        const struct thread *thread = path->pdata[path->len - 1];
        struct waiter *waiter = g_hash_table_lookup(hangs->waiters, thread);
        waiter->colour = ON_PATH;
        if (waiter->next_blocker == waiter->blockers->len || thread_can_time_out(thread)) {
            waiter->colour = DONE;
            g_ptr_array_remove_index(path, path->len - 1);
            continue;
        }
        const struct thread *blocker = waiter->blockers->pdata[waiter->next_blocker++];
        const struct waiter *next = g_hash_table_lookup(hangs->waiters, blocker);
        if (next && next->colour == UNSEEN)
            g_ptr_array_add(path, (void *)blocker);
        else if (next && next->colour == ON_PATH && !has_just_acquired(thread, blocker))
            take_cycle(hangs, blocker, path);
    }
}

static void destroy_waiter(void *waiter) {
    g_ptr_array_unref(((struct waiter *)waiter)->blockers);
    g_free(waiter);
}

struct hangs *hangs_find(struct view *view) {
    g_autoptr(GHashTable) holders = new_lists();
    struct hangs *hangs = g_new(struct hangs, 1);
    *hangs =
        (struct hangs){g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref), g_hash_table_new(NULL, NULL),
                       g_hash_table_new(NULL, NULL), g_hash_table_new_full(NULL, NULL, NULL, destroy_waiter)};
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, view->profile->processes, NULL, NULL);
    g_ptr_array_extend(all, view->profile->partners, NULL, NULL);
    POINTERS_EACH (const struct process, all, process)
        THREADS_EACH (process, thread)
            for (size_t i = 0; i < thread->hold_count; i++)
                add_to_list(holders, thread->holds[i].address, thread);
    POINTERS_EACH (const struct process, all, process)
        link_waiters(hangs, graph_of(view), process, holders);
    PROCESSES_EACH (view->profile, process) {
        THREADS_EACH (process, thread) {
            const struct waiter *waiter = g_hash_table_lookup(hangs->waiters, thread);
            if (waiter && waiter->colour == UNSEEN)
                search_from(hangs, thread);
        }
    }
    return hangs;
}

void hangs_destroy(struct hangs *hangs) {
    g_ptr_array_unref(hangs->deadlocks);
    g_hash_table_unref(hangs->blockers);
    g_hash_table_unref(hangs->waiter_by_held);
    g_hash_table_unref(hangs->waiters);
    g_free(hangs);
}

const char *hangs_awaited(const struct hangs *hangs, struct view *view, const struct thread *thread) {
    const struct thread *blocker = hangs_blocker(hangs, thread);
    if (kind_is_lock(thread->waiting.kind))
        return view_lock_name(view, thread->process, thread->waiting.lock);
    for (size_t i = 0; blocker && hangs_awaits_lock(thread) && i < blocker->hold_count; i++)
        if (blocker->holds[i].address == thread->waiting.address)
            return hangs_held_name(hangs, view, blocker, &blocker->holds[i]);
    return NULL;
}

const struct thread *hangs_blocker(const struct hangs *hangs, const struct thread *thread) {
    return g_hash_table_lookup(hangs->blockers, thread);
}

const char *hangs_held_name(const struct hangs *hangs, struct view *view, const struct thread *thread,
                            const struct held_lock *held) {
    /* A lock gets its entry when it is first contended, which may be after its holder took it. */
    const struct thread *waiter = g_hash_table_lookup(hangs->waiter_by_held, held);
    int32_t lock = held->lock == NONE && waiter ? waiter->waiting.lock : held->lock;
    if (lock != NONE)
        return view_lock_name(view, thread->process, lock);
    g_autofree char *name = g_strdup_printf("the lock at %#" PRIx64, (uint64_t)held->address);
    return words_intern_exact(name);
}
