/* The profile's locks, waits, blame and CPU samples. */
#include "common/ledger_render.h"
#include "common/sys.h"

const char *render_wait_kind(uint32_t kind) {
    static const char *const names[WAIT_KINDS] = {"running", "mutex",   "rwlock",  "spin",  "condition", "semaphore",
                                                  "futex",   "barrier", "join",    "sleep", "poll",      "accept",
                                                  "read",    "write",   "connect", "file",  "file-lock", "child",
                                                  "signal",  "resolve", "hand-off"};
    return names[kind < WAIT_KINDS ? kind : WAIT_NONE];
}

int64_t render_lock_group(const struct render *render, uint32_t ref) {
    const struct ledger_lock_group *group = ledger_view_at(render->view, ref, RECORD_LOCK_GROUP, sizeof(*group));
    return group && group->index < render->group_count ? (int64_t)group->index : -1;
}

static void write_lock_group(struct render *render, const struct ledger_lock_group *group, uint64_t acquired) {
    static const char *const origins[] = {"other", "global", "allocated", "initialised", "first-used"};
    struct json_writer *json = &render->json;
    uint32_t origin = group->origin < COUNT_OF(origins) ? group->origin : ORIGIN_OTHER;
    json_writer_open(json, NULL, '{');
    json_writer_string(json, "kind", render_wait_kind(ledger_wait_is_lock(group->kind) ? group->kind : WAIT_MUTEX));
    json_writer_string(json, "origin", origins[origin]);
    if (origin == ORIGIN_GLOBAL)
        json_writer_number(json, "frame", group->place < render->frame_count ? group->place : MARKER_UNKNOWN);
    else if (origin != ORIGIN_OTHER)
        json_writer_number(json, "stack", render_stack(render, group->place));
    json_writer_number(json, "instances", render_amount(group->instances));
    json_writer_number(json, "acquired", render_amount(group->acquired + acquired));
    render_histogram(render, "wait", group->wait_histogram);
    render_histogram(render, "hold", group->hold_histogram);
    json_writer_close(json, '}');
}

static void write_locks(struct render *render) {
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

static void write_wait(struct render *render, const struct ledger_tally *tally) {
    struct json_writer *json = &render->json;
    if (!render_has_thread(render, &tally->head) || tally->kind == WAIT_NONE || tally->kind >= WAIT_HAND_OFF)
        return;
    render_open_row(render, &tally->head);
    json_writer_string(json, NULL, render_wait_kind(tally->kind));
    json_writer_number(json, NULL, render_lock_group(render, tally->lock_group));
    json_writer_number(json, NULL, tally->waker_thread <= render->thread_count ? (int64_t)tally->waker_thread - 1 : -1);
    json_writer_number(json, NULL, render_stack(render, tally->waker_stack) ?: -1);
    RENDER_CLOSE_ROW(render, tally->count, tally->time_ns, tally->blocked_ns, tally->max_ns, tally->holding_ns);
}

static void write_unfinished_wait(struct render *render, const struct ledger_thread *thread) {
    struct ledger_wait wait = render_current_wait(thread);
    uint64_t wait_ns = ledger_wait_kept_ns(render->header, wait.since_ns, render->header->end_ns);
    uint64_t blocked_ns = wait.kind == WAIT_SPIN || wait.on_cpu ? 0 : wait_ns;
    if (!blocked_ns && !(wait_ns && ledger_wait_is_lock(wait.kind)))
        return;
    write_wait(render, &(struct ledger_tally){
                           .head = {.thread = thread->head.thread, .stack = wait.stack},
                           .kind = wait.kind,
                           .lock_group = wait.lock_group,
                           .waker_stack = ledger_wait_has_waker(wait.kind) ? MARKER_STILL_WAITING : MARKER_UNKNOWN,
                           .count = 1,
                           .time_ns = wait_ns,
                           .blocked_ns = blocked_ns,
                           .max_ns = wait_ns,
                           .holding_ns = thread->held_count ? blocked_ns : 0,
                       });
}

static void write_blame(struct render *render, const struct ledger_tally *tally) {
    struct json_writer *json = &render->json;
    int64_t group = render_lock_group(render, tally->lock_group);
    if (!render_has_thread(render, &tally->head) || group < 0 || render_amount(tally->time_ns) == 0)
        return;
    render_open_row(render, &tally->head);
    json_writer_number(json, NULL, group);
    json_writer_string(json, NULL, render_wait_kind(tally->kind));
    RENDER_CLOSE_ROW(render, tally->time_ns);
}

/* Blame is given at an unlock, which never comes in a hang. */
static void write_unsettled_blame(struct render *render, const struct ledger_thread *thread) {
    struct ledger_wait wait = render_current_wait(thread);
    uint64_t end_ns = ledger_clamp_to_window(render->header, render->header->end_ns);
    for (uint32_t i = 0; i < render_held_count(thread); i++) {
        const struct ledger_held *held = &thread->held[i];
        const struct ledger_lock *lock = render_held_lock(render, held);
        if (!lock || !lock->watched)
            continue;
        int64_t owed_ns = ledger_integral_between(lock->charged, ledger_queue_integral(lock->queue, end_ns));
        if (held->shared)
            owed_ns = owed_ns / (lock->readers ?: 1) + ledger_integral_between(held->share_taken, lock->reader_share);
        write_blame(render, &(struct ledger_tally){
                                .head = {.thread = thread->head.thread,
                                         .stack = wait.kind == WAIT_NONE ? MARKER_STILL_HOLDING : wait.stack},
                                .kind = wait.kind,
                                .lock_group = lock->group,
                                .time_ns = (uint64_t)owed_ns,
                            });
    }
}

void render_waits(struct render *render) {
    write_locks(render);

    render_open_table(render, "waits",
                      "thread stack kind lock waker_thread waker_stack count wait_ns blocked_ns max_ns holding_ns");
    LEDGER_EACH (render->view, RECORD_WAITS, const struct ledger_tally, tally)
        write_wait(render, tally);
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, thread)
        write_unfinished_wait(render, thread);
    render_close_table(render);

    render_open_table(render, "blame", "thread stack lock state blame_ns");
    LEDGER_EACH (render->view, RECORD_BLAME, const struct ledger_tally, tally)
        write_blame(render, tally);
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, thread)
        write_unsettled_blame(render, thread);
    render_close_table(render);

    render_open_table(render, "cpu", "thread stack samples cpu_ns");
    LEDGER_EACH (render->view, RECORD_CPU, const struct ledger_tally, tally) {
        if (!render_has_thread(render, &tally->head))
            continue;
        render_open_row(render, &tally->head);
        RENDER_CLOSE_ROW(render, tally->count, tally->time_ns);
    }
    render_close_table(render);
}
