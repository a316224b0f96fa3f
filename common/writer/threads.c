/* The profile's threads. */
#include "common/writer/parts.h"

#include <string.h>

static void write_waiting(struct render *render, const struct ledger_thread *thread) {
    struct json_writer *json = &render->json;
    struct ledger_wait wait = ledger_current_wait(thread);
    if (wait.kind == WAIT_NONE)
        return;
    json_writer_open(json, "waiting", '{');
    json_writer_number(json, "stack", render_stack(render, wait.stack));
    json_writer_string(json, "kind", render_wait_kind(wait.kind));
    json_writer_number(json, "since_ns", render_time_ns(render, wait.since_ns));
    json_writer_number(json, "lock", render_lock_group(render, wait.lock_group));
    json_writer_number(json, "address", render_amount(render, wait.address));
    json_writer_number(json, "owner_tid", wait.owner_tid > 0 ? wait.owner_tid : 0);
    uint64_t kept_ns = ledger_wait_kept_ns(render->header, wait.since_ns, render->header->end_ns);
    if (kept_ns != render->header->end_ns - wait.since_ns) {
        json_writer_number(
            json, "kept_since_ns",
            render_time_ns(render, kept_ns ? ledger_clamp_to_window(render->header, wait.since_ns) : wait.since_ns));
        json_writer_number(json, "kept_ns", render_amount(render, kept_ns));
    }
    if (wait.channel)
        json_writer_number(json, "channel", wait.channel & INT32_MAX);
    if (wait.timed)
        json_writer_bool(json, "timed", true);
    json_writer_close(json, '}');
}

static void write_holds(struct render *render, const struct ledger_thread *thread) {
    struct json_writer *json = &render->json;
    json_writer_open(json, "holds", '[');
    for (uint32_t i = 0; i < render_held_count(thread); i++) {
        const struct ledger_held *held = &thread->held[i];
        const struct ledger_lock *lock = render_held_lock(render, held);
        if (held->lock && !lock)
            continue;
        json_writer_open(json, NULL, '{');
        json_writer_number(json, "lock", lock ? render_lock_group(render, lock->group) : -1);
        json_writer_number(json, "address", render_amount(render, held->address));
        json_writer_bool(json, "shared", held->shared);
        if (lock && lock->taken_at && !held->shared)
            json_writer_number(json, "stack", render_stack(render, lock->taken_at));
        json_writer_close(json, '}');
    }
    json_writer_close(json, ']');
}

static int64_t add_base(struct render *render, int64_t time_ns, int64_t base_ns) {
    return time_ns < 0 ? -1 : render_amount(render, (uint64_t)time_ns + (uint64_t)base_ns);
}

static void write_thread(struct render *render, const struct ledger_thread *thread) {
    static const char *const histograms[] = {SCHEMA_HISTOGRAMS(SCHEMA_NAME)};
    struct json_writer *json = &render->json;
    uint64_t end_ns = thread->end_ns ?: render->header->end_ns;
    json_writer_open(json, NULL, '{');
    json_writer_number(json, "tid", thread->tid > 0 ? thread->tid : 0);
    json_writer_bytes(json, "name", thread->name, strnlen(thread->name, sizeof(thread->name)));
    json_writer_number(json, "count", thread->count ?: 1);
    json_writer_number(json, "start_ns", render_time_ns(render, thread->first_ns));
    json_writer_number(json, "lifetime_ns",
                       add_base(render, render_amount(render, end_ns - thread->start_ns), thread->base.lifetime_ns));
    json_writer_bool(json, "ended", thread->end_ns);
    json_writer_number(json, "cpu_ns", add_base(render, thread->cpu_ns, thread->base.cpu_ns));
    json_writer_number(json, "runqueue_ns", add_base(render, thread->runqueue_ns, thread->base.runqueue_ns));
    if (thread->cpus)
        json_writer_number(json, "cpus", thread->cpus);
    if (thread->routine && thread->routine < render->frame_count)
        json_writer_number(json, "routine", thread->routine);
    if (thread->dropped_slices)
        json_writer_number(json, "dropped_slices", thread->dropped_slices);
    write_waiting(render, thread);
    write_holds(render, thread);
    json_writer_open(json, "histograms", '{');
    for (unsigned i = 0; i < HISTOGRAM_KINDS; i++)
        render_histogram(render, histograms[i], thread->histograms[i]);
    json_writer_close(json, '}');
    json_writer_close(json, '}');
}

void render_threads(struct render *render) {
    uint32_t index = 0;
    json_writer_open(&render->json, "threads", '[');
    LEDGER_EACH (render->view, RECORD_THREAD, const struct ledger_thread, thread)
        if (index++ < render->thread_count)
            write_thread(render, thread);
    json_writer_close(&render->json, ']');
}
