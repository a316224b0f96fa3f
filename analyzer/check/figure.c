#include "analyzer/check/figure.h"

#include "analyzer/check/scope.h"
#include "analyzer/figures/samples.h"

#include <math.h>

/* Three standard deviations: a gate runs often, so 95% would not do. */
enum { DEVIATIONS = 3, SMALL_BLOCK_BYTES = 16 };

/* What the figure's error is made of. */
struct sum {
    int64_t value;
    int64_t unseen;      /* at stacks that may belong to the scope */
    int64_t bound;       /* either way */
    double variance;     /* from sampling */
    double least_weight; /* of one sample of a kind that none was taken of */
    GArray *samples;
};

/* What one sample of this row stands for, or 0 when it is exact. Without a row, the most that it may stand for. */
static double sample_weight(const struct process *process, const struct metric *metric, const struct row *row) {
    enum table table = metric->sources[0].table;
    if (table == TABLE_CPU_TIME) {
        const struct rows *cpu = &process->tables[TABLE_CPU_TIME];
        bool is_wait = row && (uintptr_t)row - (uintptr_t)cpu->rows >= cpu->count * sizeof(*row);
        return is_wait ? 0 : 1e9 / (double)MAX(process->settings.cpu_hz, 1);
    }
    double sample_bytes = table == TABLE_HEAP || table == TABLE_LEAKS || table == TABLE_JOINT_PEAK
                              ? (double)process->settings.sample_bytes
                              : 0;
    if (metric->unit == UNIT_BYTES)
        return sample_bytes;
    if (!row || table != TABLE_HEAP || !row->heap.alloc_count)
        return sample_bytes / SMALL_BLOCK_BYTES;
    return sample_bytes / (1 + (double)row->heap.alloc_bytes / (double)row->heap.alloc_count);
}

static void add_process(struct sum *sum, struct view *view, const struct process *process, const struct metric *metric,
                        const struct scope *scope) {
    g_autoptr(GArray) samples = samples_of_process(view, process, metric);
    g_autofree uint8_t *flags = scope_stack_flags(scope, view, process);
    SAMPLES_EACH (samples, sample) {
        if (!scope_keeps_thread(scope, sample->thread))
            continue;
        if (flags[sample->stack] & SCOPE_INSIDE) {
            /* Sampling is Poisson, so an estimate's variance is at most its value times a sample's weight. */
            sum->value += sample->value;
            sum->variance += (double)sample->value * sample_weight(process, metric, sample->row);
            g_array_append_vals(sum->samples, sample, 1);
        } else if (flags[sample->stack] & SCOPE_UNSEEN) {
            sum->unseen += sample->value;
        }
    }
    sum->least_weight = fmax(sum->least_weight, sample_weight(process, metric, NULL));
    if (metric->largest_process && !metric->is_total)
        sum->bound = process->peak_error_bytes;
}

static struct figure measure_sum(struct view *view, void *const *processes, unsigned count, const struct metric *metric,
                                 const struct scope *scope) {
    struct sum sum = {.samples = g_array_new(FALSE, FALSE, sizeof(struct sample))};
    for (unsigned i = 0; i < count; i++)
        add_process(&sum, view, processes[i], metric, scope);
    int64_t either_way = quantity_add(sum.bound, figure_round(DEVIATIONS * sqrt(sum.variance)));
    int64_t above = quantity_add(sum.unseen, figure_round(DEVIATIONS * DEVIATIONS * sum.least_weight));
    struct figure figure = {sum.value, MAX(sum.value - either_way, 0),
                            quantity_add(sum.value, quantity_add(either_way, above)), NULL, sum.samples};
    if (metric->is_of_run) {
        figure.high = MAX(figure.high, ((const struct process *)processes[0])->tree_peak.most_bytes);
        figure.error_cause = figure.high > figure.value ? "the processes grew between two looks at them" : NULL;
    } else if (sum.unseen)
        figure.error_cause =
            metric->has_no_threads ? "only the largest stacks of that moment are kept" : "some stacks were cut short";
    else if (sum.least_weight > 0)
        figure.error_cause = "the figure is sampled";
    else if (sum.bound)
        figure.error_cause = "several threads allocated at once";
    return figure;
}

struct figure figure_create(void) {
    return (struct figure){.samples = g_array_new(FALSE, FALSE, sizeof(struct sample))};
}

void figure_allow_for_sampling(struct figure *figure, int64_t sample_bytes) {
    double weight = (double)sample_bytes;
    figure->low = MAX(figure->low - figure_round(DEVIATIONS * sqrt((double)figure->low * weight)), 0);
    figure->high = quantity_add(figure->high,
                                figure_round(DEVIATIONS * (sqrt((double)figure->high * weight) + DEVIATIONS * weight)));
    figure->error_cause = sample_bytes ? "the figure is sampled" : figure->error_cause;
}

void figure_keep_larger(struct figure *kept, struct figure *other) {
    if (other->error_cause && (other->high > kept->high || !kept->error_cause))
        kept->error_cause = other->error_cause;
    kept->low = MAX(kept->low, other->low);
    kept->high = MAX(kept->high, other->high);
    if (other->value > kept->value) {
        kept->value = other->value;
        g_array_unref(kept->samples);
        kept->samples = g_steal_pointer(&other->samples);
    }
    figure_deinit(other);
}

struct figure figure_measure(struct view *view, const GPtrArray *processes, const struct metric *metric,
                             const struct scope *scope) {
    if (!metric->largest_process)
        return measure_sum(view, processes->pdata, processes->len, metric, scope);
    struct figure largest = figure_create();
    for (unsigned i = 0; i < processes->len; i++) {
        struct figure own = measure_sum(view, &processes->pdata[i], 1, metric, scope);
        figure_keep_larger(&largest, &own);
    }
    return largest;
}

void figure_deinit(struct figure *figure) {
    g_clear_pointer(&figure->samples, g_array_unref);
}
