/* Sites whose live bytes keep rising. */
#include "analyzer/findings/rules.h"
#include "analyzer/memory/memory.h"

enum { MOST_LAYERS = 50 };

static int64_t bytes_at(const struct process *process, const struct layer *layer, int64_t time_ns) {
    size_t count = 0;
    while (count < process->point_count && process->points[count].time_ns <= time_ns)
        count++;
    return count ? layer->bytes[count - 1] : 0;
}

/* Many programs free everything as they exit, so the end of a run may be left out. */
static int64_t end_ns(const struct process *process, const struct layer *layer) {
    int64_t before_ns = process->to_ns - PERCENT_OF(process_span_ns(process), GROWTH_EXIT_PERCENT_OF_LIFE);
    return bytes_at(process, layer, process->to_ns) < bytes_at(process, layer, before_ns) &&
                   !g_str_equal(process->ending.kind, "running")
               ? before_ns
               : process->to_ns;
}

/* What it gained after start-up, or 0 if it levelled off in any period. */
static int64_t steady_gain_bytes(const struct process *process, const struct layer *layer) {
    int64_t levels[GROWTH_PERIODS], span_ns = end_ns(process, layer) - process->from_ns;
    for (int i = 0; i < GROWTH_PERIODS; i++)
        levels[i] = bytes_at(process, layer, process->from_ns + quantity_scale(span_ns, i + 1, GROWTH_PERIODS));
    int64_t gain_bytes = levels[GROWTH_PERIODS - 1] - levels[0];
    for (int i = 1; i < GROWTH_PERIODS; i++)
        if (levels[i] - levels[i - 1] < PERCENT_OF(gain_bytes / (GROWTH_PERIODS - 1), GROWTH_LEAST_PERCENT_OF_MEAN))
            return 0;
    return gain_bytes;
}

bool findings_add_growth(struct view *view, GArray *list, const struct process *process) {
    if (process_span_ns(process) < GROWTH_LEAST_NS)
        return false;
    g_autoptr(GPtrArray) layers = memory_layers(view, process);
    int64_t least_bytes =
        MAX(PERCENT_OF(process->peaks.joint.heap_bytes, GROWTH_LEAST_PERCENT_OF_PEAK), MEMORY_LEAST_BYTES);
    int count = 0;
    for (unsigned i = 0; i < MIN(layers->len, MOST_LAYERS) && count < MOST_OF_A_KIND; i++) {
        const struct layer *layer = layers->pdata[i];
        int64_t gain_bytes = steady_gain_bytes(process, layer);
        if (gain_bytes < least_bytes)
            continue;
        int64_t span_ns = quantity_scale(end_ns(process, layer) - process->from_ns, GROWTH_PERIODS - 1, GROWTH_PERIODS);
        int64_t rate = (int64_t)((double)gain_bytes * 1e9 / (double)span_ns);
        struct finding finding = {
            FINDING_GROWTH, &metrics[layer->mapped ? METRIC_MAPPED_BYTES : METRIC_LIVE_BYTES], process,
            .growth = {layer->location, layer->mapped, rate, bytes_at(process, layer, end_ns(process, layer)),
                       .needs_leaks_event = !layer->mapped && !process_has_event(process, "leaks")}};
        finding_blame(&finding, view, &process->nobody, layer->stack);
        g_array_append_val(list, finding);
        least_bytes = MAX(least_bytes, PERCENT_OF(gain_bytes, GROWTH_LEAST_PERCENT_OF_PREVIOUS));
        count++;
    }
    return count;
}
