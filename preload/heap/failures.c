#include "preload/heap/failures.h"

#include "preload/sys/clock.h"

#include <errno.h>

struct failures_row *failures_add(struct thread *thread, const struct caller *caller, size_t bytes) {
    int saved_errno = errno;
    uint32_t ref = tally_ref(&thread->tallies, RECORD_FAILURES, thread_stack(thread, caller));
    struct failures_row *row = ref ? ledger_at(ref) : NULL;
    if (row) {
        const struct ledger_header *header = ledger.header;
        int64_t held_bytes = PEEK(header->peak.live_bytes) + thread->balance_bytes + PEEK(header->mapped_bytes);
        row->bytes = MIN(bytes, (size_t)FAILURE_MOST_BYTES);
        row->held_bytes = (uint64_t)MAX(held_bytes, 0);
        row->time_ns = clock_now_ns() - header->start_ns;
        row->count++;
    } else {
        ledger_lose(LOST_HEAP);
    }
    errno = saved_errno;
    return row;
}

void failures_add_mapping(struct thread *thread, const struct caller *caller, size_t bytes, bool is_tentative) {
    struct failures_row *row = failures_add(thread, caller, bytes);
    if (row)
        row->tentative += is_tentative;
    thread->refusal = (struct refusal){row, caller->return_address, caller->sp, is_tentative};
}

/* Any request may stand in for a tentative one. For another, it must come from the same call or the same frame. */
void failures_note_attempt(struct thread *thread, const struct caller *caller) {
    struct refusal *last = &thread->refusal;
    if (last->row && (last->is_tentative || last->return_address == caller->return_address || last->sp == caller->sp))
        last->row->retried++;
    last->row = NULL;
}
