#include "analyzer/model/hangs.h"

#include "analyzer/base/words.h"
#include "analyzer/model/locks.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_BLOCKERS = 64, /* readers of one lock that are followed */
    SETTLED_NS = 1000000,
};

enum colour { UNSEEN, ON_PATH, DONE, IN_DEADLOCK };

struct node {
    GPtrArray *blockers; /* or NULL */
    unsigned next_blocker;
    enum colour colour;
};

#define ADDRESS_KEY(address) ((void *)(uintptr_t)(address))

bool hangs_apply_to(const struct process *process) {
    if (process->to_ns < process->duration_ns)
        return false;
    return strcmp(process->ending.kind, "exit") != 0 && strcmp(process->ending.kind, "exec") != 0;
}

static void add_to_list(GHashTable *lists, int64_t key, const struct thread *thread) {
    GPtrArray *list = g_hash_table_lookup(lists, ADDRESS_KEY(key));
    if (!list) {
        list = g_ptr_array_new();
        g_hash_table_insert(lists, ADDRESS_KEY(key), list);
    }
    if (list->len < MAX_BLOCKERS)
        g_ptr_array_add(list, (void *)thread);
}

static void link_waiters(struct hangs *hangs, const struct process *process, struct node *nodes) {
    g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_tid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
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
        /* A mutex's `owner_tid` is as old as the wait, so the lists of held locks decide. */
        GPtrArray *blockers = NULL;
        if (kind_is_lock(thread->waiting.kind))
            blockers = g_hash_table_lookup(holders, ADDRESS_KEY(thread->waiting.address));
        else if (thread->waiting.kind == KIND_JOIN && thread->waiting.owner_tid)
            blockers = g_hash_table_lookup(by_tid, ADDRESS_KEY(thread->waiting.owner_tid));
        if (blockers) {
            nodes[thread - process->threads].blockers = g_ptr_array_ref(blockers);
            g_hash_table_insert(hangs->blockers, (void *)thread, blockers->pdata[0]);
        }
        for (size_t i = 0; i < thread->hold_count; i++) {
            void *waiter = g_hash_table_lookup(waiters, ADDRESS_KEY(thread->holds[i].address));
            if (waiter)
                g_hash_table_insert(hangs->waiter_by_held, &thread->holds[i], waiter);
        }
    }
}

bool hangs_can_time_out(const struct thread *thread) {
    const char *call = view_wrapped_call(thread->process, thread->waiting.stack) ?: "";
    return thread->waiting.timed || strstr(call, "timed") || strstr(call, "_clock");
}

/* A thread that has just got its lock may not yet have cleared its wait. */
static bool has_just_acquired(const struct thread *thread, const struct thread *blocker) {
    return thread == blocker && thread_waiting_ns(thread) < SETTLED_NS && !process_died_unseen(thread->process);
}

static void take_cycle(struct hangs *hangs, const struct thread *first, GPtrArray *path, struct node *nodes) {
    GPtrArray *cycle = g_ptr_array_new();
    unsigned start = 0;
    g_ptr_array_find(path, first, &start);
    for (unsigned i = start; i < path->len; i++) {
        const struct thread *thread = path->pdata[i];
        nodes[thread - thread->process->threads].colour = IN_DEADLOCK;
        g_ptr_array_add(cycle, (void *)thread);
        g_hash_table_insert(hangs->blockers, (void *)thread, path->pdata[i + 1 < path->len ? i + 1 : start]);
    }
    g_ptr_array_set_size(path, (int)start);
    g_ptr_array_add(hangs->deadlocks, cycle);
}

static void search_from(struct hangs *hangs, const struct thread *start, struct node *nodes) {
    const struct thread *threads = start->process->threads;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_ptr_array_add(path, (void *)start);
    while (path->len) {
        const struct thread *thread = path->pdata[path->len - 1];
        struct node *node = &nodes[thread - threads];
        node->colour = ON_PATH;
        if (!node->blockers || node->next_blocker == node->blockers->len || hangs_can_time_out(thread)) {
            node->colour = DONE;
            g_ptr_array_remove_index(path, path->len - 1);
            continue;
        }
        const struct thread *blocker = node->blockers->pdata[node->next_blocker++];
        if (nodes[blocker - threads].colour == UNSEEN)
            g_ptr_array_add(path, (void *)blocker);
        else if (nodes[blocker - threads].colour == ON_PATH && !has_just_acquired(thread, blocker))
            take_cycle(hangs, blocker, path, nodes);
    }
}

static void search_process(struct hangs *hangs, const struct process *process) {
    g_autofree struct node *nodes = g_new0(struct node, process->thread_count + 1);
    link_waiters(hangs, process, nodes);
    for (size_t i = 0; i < process->thread_count; i++)
        if (nodes[i].blockers && nodes[i].colour == UNSEEN)
            search_from(hangs, &process->threads[i], nodes);
    for (size_t i = 0; i < process->thread_count; i++)
        g_clear_pointer(&nodes[i].blockers, g_ptr_array_unref);
}

struct hangs *hangs_find(struct view *view) {
    struct hangs *hangs = g_new(struct hangs, 1);
    *hangs = (struct hangs){g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                            g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    PROCESSES_EACH (view->profile, process)
        search_process(hangs, process);
    return hangs;
}

void hangs_destroy(struct hangs *hangs) {
    g_ptr_array_unref(hangs->deadlocks);
    g_hash_table_unref(hangs->blockers);
    g_hash_table_unref(hangs->waiter_by_held);
    g_free(hangs);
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
        return locks_name(view, thread->process, lock);
    g_autofree char *name = g_strdup_printf("the lock at %#" PRIx64, (uint64_t)held->address);
    return words_intern_exact(name);
}
