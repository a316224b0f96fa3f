/* Sites whose live bytes keep rising. */
#include "analyzer/findings/findings_draft.h"
#include "analyzer/memory/memory.h"

enum { STRETCHES = 5, LEAST_SPAN_NS = 500000000, LEAST_BYTES = 1 << 20, TOTAL_PER_LEAST = 50, MOST_LAYERS = 50 };

static int64_t bytes_at(const struct process *process, const struct layer *layer, int64_t time_ns) {
    size_t count = 0;
    while (count < process->point_count && process->points[count].time_ns <= time_ns)
        count++;
    return count ? layer->bytes[count - 1] : 0;
}

/* Many programs free everything as they exit, so the last twentieth of a run may be left out. */
static int64_t end_ns(const struct process *process, const struct layer *layer) {
    int64_t before_ns = process->to_ns - process_span_ns(process) / 20;
    return bytes_at(process, layer, process->to_ns) < bytes_at(process, layer, before_ns) &&
                   !g_str_equal(process->ending.kind, "running")
               ? before_ns
               : process->to_ns;
}

/* The first stretch is start-up. Each of the others must add half of their mean, so what levels off does not count. */
static int64_t steady_gain_bytes(const struct process *process, const struct layer *layer) {
    int64_t levels[STRETCHES], span_ns = end_ns(process, layer) - process->from_ns;
    for (int i = 0; i < STRETCHES; i++)
        levels[i] = bytes_at(process, layer, process->from_ns + quantity_scale(span_ns, i + 1, STRETCHES));
    int64_t gain_bytes = levels[STRETCHES - 1] - levels[0];
    for (int i = 1; i < STRETCHES; i++)
        if (levels[i] - levels[i - 1] < gain_bytes / (STRETCHES - 1) / 2)
            return 0;
    return gain_bytes;
}

bool findings_add_growth(struct findings *findings, const struct process *process) {
    if (process_span_ns(process) < LEAST_SPAN_NS)
        return false;
    g_autoptr(GPtrArray) layers = memory_layers(findings->view, process, NULL);
    int64_t least_bytes = MAX(timeline_joint_peak(process)->heap_bytes / TOTAL_PER_LEAST, LEAST_BYTES);
    int count = 0;
    for (unsigned i = 0; i < MIN(layers->len, MOST_LAYERS) && count < MAX_OF_A_KIND; i++) {
        const struct layer *layer = layers->pdata[i];
        int64_t gain_bytes = steady_gain_bytes(process, layer);
        if (gain_bytes < least_bytes)
            continue;
        int64_t span_ns = quantity_scale(end_ns(process, layer) - process->from_ns, STRETCHES - 1, STRETCHES);
        int64_t rate = (int64_t)((double)gain_bytes * 1e9 / (double)span_ns);
        SAY(findings, "What %s %s", layer->place, layer->mapped ? "mapped" : "allocated");
        say_process(findings, process);
        SAY(findings, " grew steadily, by %s/s, to %s, and had not levelled off", BYTES_TEXT(rate),
            BYTES_TEXT(bytes_at(process, layer, end_ns(process, layer))));
        accuse(findings, &process->nobody, layer->stack);
        if (!layer->mapped && !process_has_event(process, "leaks"))
            SAY(findings, "; analyzer run --for memory -- COMMAND says what keeps it");
        conclude(findings, "growth", &metrics[layer->mapped ? METRIC_MAPPED_BYTES : METRIC_LIVE_BYTES]);
        least_bytes = MAX(least_bytes, gain_bytes / 4);
        count++;
    }
    return count;
}
