/* The profile's locks, and the waits and blame that are not over. */
#include "common/writer/parts.h"

static void write_lock_group(struct render *render, const struct ledger_lock_group *group, uint64_t acquired) {
    static const char *const origins[] = {SCHEMA_ORIGINS(SCHEMA_NAME)};
    struct json_writer *json = &render->json;
    uint32_t origin = group->origin < ORIGINS ? group->origin : ORIGIN_OTHER;
    json_writer_open(json, NULL, '{');
    json_writer_string(json, "kind",
                       render_wait_kind(group->kind && group->kind <= WAIT_FUTEX ? group->kind : WAIT_MUTEX));
    json_writer_string(json, "origin", origins[origin]);
    if (origin == ORIGIN_GLOBAL)
        json_writer_number(json, "frame", group->place < render->frame_count ? group->place : MARKER_UNKNOWN);
    else if (origin != ORIGIN_OTHER)
        json_writer_number(json, "stack", render_stack(render, group->place));
    json_writer_number(json, "instances", render_amount(render, group->instances));
    json_writer_number(json, "acquired", render_amount(render, group->acquired + acquired));
    render_histogram(render, "wait", group->wait_histogram);
    render_histogram(render, "hold", group->hold_histogram);
    json_writer_close(json, '}');
}

void render_locks(struct render *render) {
    uint64_t acquired[LEDGER_MAX_LOCK_GROUPS];
    const uint32_t count = render->group_count;
    for (uint32_t i = 0; i < count; i++)
        acquired[i] = 0;
    LEDGER_EACH (render->view, RECORD_LOCK, const struct ledger_lock, lock) {
        int64_t group = render_lock_group(render, lock->group);
        if (lock->address && group >= 0)
            acquired[group] += lock->acquired;
    }
    uint32_t index = 0;
    json_writer_open(&render->json, "locks", '[');
    LEDGER_EACH (render->view, RECORD_LOCK_GROUP, const struct ledger_lock_group, group)
        if (index < count)
            write_lock_group(render, group, acquired[index++]);
    json_writer_close(&render->json, ']');
}

void render_lock_orders(struct render *render) {
    struct json_writer *json = &render->json;
    json_writer_open(json, "lock_orders", '[');
    LEDGER_EACH (render->view, RECORD_NEST, const struct ledger_nest, nest) {
        uint32_t count = __atomic_load_n(&nest->count, __ATOMIC_ACQUIRE);
        if (count < 2 || sizeof(*nest) + count * sizeof(*nest->locks) > nest->head.cells * (size_t)LEDGER_CELL_BYTES)
            continue;
        json_writer_open(json, NULL, '[');
        json_writer_number(json, NULL, nest->head.thread < render->thread_count ? nest->head.thread : -1);
        for (const struct ledger_nested *lock = nest->locks; lock < nest->locks + count; lock++)
            JSON_WRITER_ROW(json, lock->serial, render_lock_group(render, lock->group),
                            render_stack(render, lock->stack), lock->shared != 0);
        json_writer_close(json, ']');
    }
    json_writer_close(json, ']');
}

void render_unfinished_waits(struct render *render) {
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, thread) {
        struct ledger_wait wait = ledger_current_wait(thread);
        uint32_t ended_kind = thread->is_inherited && thread->woke_ns ? thread->wait.kind : thread->unrecorded_kind;
        bool has_woken = ended_kind != WAIT_NONE && ended_kind < WAIT_HAND_OFF;
        uint64_t until_ns = render->header->end_ns;
        if (has_woken) {
            wait = thread->wait;
            wait.kind = ended_kind;
            wait.on_cpu &= thread->is_inherited;
            until_ns = thread->woke_ns < until_ns ? thread->woke_ns : until_ns;
        }
        uint64_t wait_ns = ledger_wait_kept_ns(render->header, wait.since_ns, until_ns);
        uint64_t blocked_ns = wait.kind == WAIT_SPIN || wait.on_cpu ? 0 : wait_ns;
        const struct waits_row row = {
            .head = {.thread = thread->head.thread, .stack = wait.stack},
            .kind = wait.kind,
            .lock = wait.lock_group,
            .waker_stack = ledger_wait_has_waker(wait.kind) && !has_woken ? MARKER_STILL_WAITING : MARKER_UNKNOWN,
            .count = 1,
            .wait_ns = wait_ns,
            .blocked_ns = blocked_ns,
            .max_ns = wait_ns,
            .holding_ns = thread->held_count ? blocked_ns : 0,
        };
        if (wait.kind != WAIT_NONE && (ledger_wait_is_lock(wait.kind) ? wait_ns : blocked_ns))
            render_row(render, &row.head);
    }
}

/* What the kept waits that are still going on have spent since the holder's turn began. */
static int64_t pending_for_kept_waits(const struct render *render, const struct ledger_lock *lock) {
    const struct ledger_header *header = render->header;
    uint64_t turn_ns =
        ledger_clamp_to_window(header, header->end_ns) - ledger_clamp_to_window(header, lock->charged_ns);
    uint64_t pending_ns = 0;
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, waiter) {
        uint64_t wait_ns = ledger_wait_kept_ns(header, waiter->wait.since_ns, header->end_ns);
        if (ledger_wait_is_lock(waiter->wait.kind) && waiter->wait.address == lock->address)
            pending_ns += wait_ns < turn_ns ? wait_ns : turn_ns;
    }
    return (int64_t)(pending_ns / (lock->readers ?: 1));
}

static void write_pending_blame(struct render *render, const struct ledger_thread *thread,
                                const struct ledger_held *held) {
    const struct ledger_lock *lock = render_held_lock(render, held);
    if (!lock || !lock->watched || render_lock_group(render, lock->group) < 0)
        return;
    struct ledger_wait wait = ledger_current_wait(thread);
    uint64_t end_ns = ledger_clamp_to_window(render->header, render->header->end_ns);
    int64_t pending_ns = ledger_integral_between(lock->charged, ledger_queue_integral(lock->queue, end_ns));
    if (held->shared)
        pending_ns = pending_ns / (lock->readers ?: 1) + ledger_integral_between(held->share_taken, lock->reader_share);
    if (ledger_filters_waits(render->header) && pending_ns > 0)
        pending_ns = pending_for_kept_waits(render, lock);
    const struct blame_row row = {
        .head = {.thread = thread->head.thread, .stack = wait.kind == WAIT_NONE ? MARKER_STILL_HOLDING : wait.stack},
        .lock = lock->group,
        .state = wait.kind,
        .blame_ns = (uint64_t)pending_ns,
    };
    if (pending_ns > 0)
        render_row(render, &row.head);
}

/* Blame is given at an unlock, which never comes in a hang. */
void render_pending_blame(struct render *render) {
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, thread)
        for (uint32_t i = 0; i < render_held_count(thread); i++)
            write_pending_blame(render, thread, &thread->held[i]);
}
