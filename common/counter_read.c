#include "common/counter_read.h"

uint64_t counter_thread_sum(const struct ledger_view *view, const struct ledger_thread *thread,
                            enum histogram_kind kind) {
    const struct ledger_histogram *histogram =
        ledger_view_at(view, thread->histograms[kind], RECORD_HISTOGRAM, LEDGER_CELL_BYTES);
    return histogram ? histogram->sum : 0;
}

static uint64_t blocked_so_far_ns(const struct ledger_view *view, const struct ledger_thread *thread, uint64_t now_ns) {
    uint64_t finished_ns = counter_thread_sum(view, thread, HISTOGRAM_OFF_CPU);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    struct ledger_wait wait = ledger_current_wait(thread);
    if (wait.kind == WAIT_NONE || wait.kind == WAIT_SPIN || wait.on_cpu)
        return finished_ns;
    return finished_ns + ledger_wait_kept_ns(view->header, wait.since_ns, now_ns);
}

struct ledger_counter counter_read(const struct ledger_view *view, const struct ledger_counter *counter,
                                   uint64_t now_ns) {
    const struct ledger_thread *thread = ledger_view_at(view, counter->entry, RECORD_THREAD, sizeof(*thread));
    if (!thread)
        return *counter;
    /* The thread's figures first: if the scope is still open after that, none of them comes from beyond its end. */
    uint64_t alloc_bytes = counter_thread_sum(view, thread, HISTOGRAM_ALLOC_SIZE);
    uint64_t blocked_ns = blocked_so_far_ns(view, thread, now_ns);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    bool open = __atomic_load_n(&counter->open_at, __ATOMIC_ACQUIRE);
    struct ledger_counter copy = *counter;
    if (open && copy.open.since_ns > thread->jumped_ns)
        ledger_counter_add_scope(&copy, &copy.open, now_ns, alloc_bytes, blocked_ns);
    return copy;
}
