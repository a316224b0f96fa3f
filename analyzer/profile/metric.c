#include "analyzer/profile/metric.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"

#include <string.h>

#define FROM(table, field)                                                                                             \
    { table, offsetof(struct row, field), false }
#define FROM_LOCK_WAITS(field)                                                                                         \
    { TABLE_WAITS, offsetof(struct row, field), true }
#define COUNTED(noun, field) .count = {noun, offsetof(struct row, field)}

/* clang-format off */
const struct metric metrics[METRICS] = {
    [METRIC_ALLOC_BYTES] = {"alloc-bytes", "Allocated bytes", "Bytes requested from the allocator",
        "heap", UNIT_BYTES, .sources = {FROM(TABLE_HEAP, heap.alloc_bytes)}, COUNTED("allocation", heap.alloc_count)},
    [METRIC_ALLOC_COUNT] = {"alloc-count", "Allocations", "Calls to the allocator",
        "heap", UNIT_COUNT, .sources = {FROM(TABLE_HEAP, heap.alloc_count)}},
    [METRIC_PEAK_BYTES] = {"peak-bytes", "Heap at its peak", "Bytes live when the whole heap was largest",
        "heap", UNIT_BYTES, .sources = {FROM(TABLE_HEAP, heap.peak_bytes)}, .largest_process = true},
    [METRIC_LIVE_BYTES] = {"live-bytes", "Heap not freed", "Bytes not freed when the profile was taken",
        "heap", UNIT_BYTES, .sources = {FROM(TABLE_HEAP, heap.live_bytes)}, COUNTED("block", heap.live_count)},
    [METRIC_LIVE_COUNT] = {"live-count", "Blocks not freed", "Blocks not freed when the profile was taken",
        "heap", UNIT_COUNT, .sources = {FROM(TABLE_HEAP, heap.live_count)}},
    [METRIC_LEAK_BYTES] = {"leak-bytes", "Leaked bytes", "Bytes that nothing pointed to at exit",
        "leaks", UNIT_BYTES, .sources = {FROM(TABLE_LEAKS, leaks.bytes)}, COUNTED("block", leaks.count)},
    [METRIC_LEAK_COUNT] = {"leak-count", "Leaked blocks", "Blocks that nothing pointed to at exit",
        "leaks", UNIT_COUNT, .sources = {FROM(TABLE_LEAKS, leaks.count)}},
    [METRIC_TEMP_COUNT] = {"temp-count", "Temporary blocks", "Blocks freed before their thread allocated again",
        "heap", UNIT_COUNT, .sources = {FROM(TABLE_HEAP, heap.temp_count)}},
    [METRIC_MAPPED_BYTES] = {"mapped-bytes", "Mapped memory", "Anonymous memory that the program mapped and still has",
        "mmap", UNIT_BYTES, .sources = {FROM(TABLE_MAPPINGS, mappings.mapped_bytes)}},
    [METRIC_BLOCKED] = {"blocked", "Blocked time", "Time off the CPU in known calls",
        "blocking", UNIT_NS, .sources = {FROM(TABLE_WAITS, waits.blocked_ns)}, COUNTED("wait", waits.count)},
    [METRIC_LOCK_WAIT] = {"lock-wait", "Lock waits", "Time waiting for locks, at the waiter's stack",
        "locks", UNIT_NS, .sources = {FROM_LOCK_WAITS(waits.wait_ns)}, COUNTED("wait", waits.count)},
    [METRIC_LOCK_WAIT_COUNT] = {"lock-wait-count", "Waits for locks", "How often a thread waited for a lock",
        "locks", UNIT_COUNT, .sources = {FROM_LOCK_WAITS(waits.count)}},
    [METRIC_LOCK_BLAME] = {"lock-blame", "Lock blame", "Time waiting for locks, at the holder's stack",
        "locks", UNIT_NS, .sources = {FROM(TABLE_HOLDERS, blame.blame_ns)}},
    [METRIC_WAKE_BLAME] = {"wake-blame", "Wake blame", "Condition, semaphore and futex waits, at the waker's stack",
        "blocking", UNIT_NS, .sources = {FROM(TABLE_WAKES, waits.blocked_ns)}, COUNTED("wake-up", waits.count)},
    [METRIC_CPU] = {"cpu", "CPU time", "Sampled time on the CPU",
        "cpu", UNIT_NS, .sources = {FROM(TABLE_CPU_TIME, cpu.cpu_ns)}},
    [METRIC_WALL] = {"wall", "Wall time", "Time on the CPU and blocked; with the wall event, the rest too",
        "cpu", UNIT_NS, .sources = {FROM(TABLE_CPU_TIME, cpu.cpu_ns), FROM(TABLE_WAITS, waits.blocked_ns),
        FROM(TABLE_OFF_CPU, wall.off_cpu_ns)}},
    [METRIC_POOL_ALLOC_BYTES] = {"pool-alloc-bytes", "Taken from pools", "Bytes taken from the program's own pools",
        "pools", UNIT_BYTES, .sources = {FROM(TABLE_POOLS, heap.alloc_bytes)}, COUNTED("block", heap.alloc_count)},
    [METRIC_POOL_LIVE_BYTES] = {"pool-live-bytes", "Not returned to pools", "Pool bytes not given back at the end",
        "pools", UNIT_BYTES, .sources = {FROM(TABLE_POOLS, heap.live_bytes)}, COUNTED("block", heap.live_count)},
    [METRIC_PEAK_TOTAL_BYTES] = {"peak-total-bytes", "Heap and mappings at their peak",
        "Heap and mappings when together they were largest", "mmap", UNIT_BYTES,
        .sources = {FROM(TABLE_JOINT_PEAK, heap.peak_bytes)}, .largest_process = true, .has_no_threads = true},
    [METRIC_PEAK_RSS_BYTES] = {"peak-rss-bytes", "Resident memory at its peak",
        "The greatest resident size, less libprof's own; it has no stacks", "mmap", UNIT_BYTES,
        .sources = {FROM(TABLE_RESIDENT, heap.peak_bytes)}, .largest_process = true, .has_no_threads = true,
        .is_total = true},
    [METRIC_PEAK_PSS_BYTES] = {"peak-pss-bytes", "Memory of all processes at its peak",
        "The most that all processes had in RAM at once; it has no stacks", "mmap", UNIT_BYTES,
        .sources = {FROM(TABLE_TREE_PEAK, heap.peak_bytes)}, .largest_process = true, .has_no_threads = true,
        .is_total = true, .is_of_run = true},
    [METRIC_LOCK_ORDER_CYCLES] = {"lock-order-cycles", "Cycles in the lock order", "Deadlocks that could happen",
        "lock-order", UNIT_COUNT, .sources = {FROM(TABLE_CYCLES, waits.count)}},
    [METRIC_LEAK_ROOT_BYTES] = {"leak-root-bytes", "Leaks by their root",
        "Leaked bytes, at the lost block that leads to them", "leaks", UNIT_BYTES,
        .sources = {FROM(TABLE_LEAKS, leaks.bytes)}, COUNTED("block", leaks.count), .at_root = true},
    [METRIC_RETAINED_BYTES] = {"retained-bytes", "Retained bytes",
        "Reachable bytes, at the outermost block that alone keeps them", "retention", UNIT_BYTES,
        .sources = {FROM(TABLE_RETAINED, retained.bytes)}, COUNTED("block", retained.count)},
    [METRIC_PINNED_BYTES] = {"pinned-bytes", "Free memory that is pinned",
        "Free but resident, at the live blocks that share its pages", "retention", UNIT_BYTES,
        .sources = {FROM(TABLE_PINNED, heap.peak_bytes)}, .has_no_threads = true},
    [METRIC_COPY_ON_WRITE_BYTES] = {"copy-on-write-bytes", "Copied by forked children",
        "Inherited pages that children wrote, where the parent allocated them", "heap", UNIT_BYTES,
        .sources = {FROM(TABLE_COPIED, heap.peak_bytes)}, .has_no_threads = true},
};
/* clang-format on */

const struct metric *metric_find(const char *name, GError **error) {
    const char *names[METRICS + 1] = {0};
    for (int i = 0; i < METRICS; i++) {
        if (strcmp(metrics[i].name, name) == 0)
            return &metrics[i];
        names[i] = metrics[i].name;
    }
    error_set_unknown(error, "metric", name, names);
    return NULL;
}

const char *metric_missed_because(const struct metric *metric, const struct process *process) {
    bool is_pinned = metric->sources[0].table == TABLE_PINNED;
    if (!metric_is_of_blocks(metric) || !process_has_event(process, metric->event))
        return NULL;
    if (metric_is_of_scan(metric) || is_pinned)
        return is_pinned && process->tables[TABLE_PINNED].count ? NULL : process_leak_scan_failure(process);
    return process->own_malloc && !process->tables[TABLE_HEAP].count ? "it has its own malloc" : NULL;
}

bool metric_recorded_by(const struct metric *metric, const struct process *process) {
    if (metric_is_of_pools(metric) || metric->has_no_threads)
        return process->tables[metric->sources[0].table].count > 0;
    if (metric_is_of_scan(metric) && strcmp(process->leak_scan, "exec") == 0)
        return false;
    return process_has_event(process, metric->event) && !metric_missed_because(metric, process);
}

const char *metric_recording_advice(const struct metric *metric) {
    if (metric_is_of_pools(metric))
        return "record it with PROF_MEM_ALLOC from prof.h, and -DPROF_ENABLE";
    if (metric == &metrics[METRIC_COPY_ON_WRITE_BYTES])
        return "it needs the profiles of a parent of 4 MiB or more and of its forked children, which must be dumpable";
    if (metric->is_of_run)
        return "record it with analyzer run, check or attach, not --for latency, and read all of the run's processes";
    if (metric->has_no_threads && !metric_is_of_blocks(metric))
        return "record it with this release, /proc, and the events heap and mmap";
    g_autofree char *advice = g_strconcat("record it with LIBPROF_EVENTS=+", metric->event, NULL);
    return words_intern_exact(advice);
}

bool metric_recorded(const struct metric *metric, const struct profile *profile) {
    PROCESSES_EACH (profile, process)
        if (metric_recorded_by(metric, process))
            return true;
    return false;
}

const struct process *metric_missed_in(const struct metric *metric, const struct profile *profile) {
    PROCESSES_EACH (profile, process)
        if (metric_missed_because(metric, process))
            return process;
    return NULL;
}

int64_t metric_folded_value(const struct metric *metric, int64_t value) {
    return metric->unit == UNIT_NS ? quantity_add(value, 500) / 1000 : value;
}
