#include "analyzer/check/cycles.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/locks.h"
#include "analyzer/findings/findings.h"
#include "analyzer/render/json/parts.h"
#include "analyzer/view/suppressions.h"
#include "analyzer/wording/wording.h"

enum { STACK_DEPTH = 32 };

/* Frees the text. */
static void add_line(struct result *result, unsigned depth, char *text) {
    g_array_append_vals(result->cycle_lines, &(struct cycle_line){words_intern_exact(text), depth}, 1);
    g_free(text);
}

static void add_stack(struct result *result, struct view *view, const struct process *process, int32_t stack) {
    const struct location *path[STACK_DEPTH];
    size_t count = view_site_path(view, process, stack, path, STACK_DEPTH);
    for (size_t i = 0; i < count; i++)
        add_line(result, 2, g_strconcat(i ? "< " : "", view_place(view, path[i]), NULL));
}

static void add_lock_cycle(struct result *result, struct view *view, const struct process *process,
                           const GArray *cycle) {
    g_autoptr(GPtrArray) locks = g_ptr_array_new();
    ARRAY_EACH (const struct lock_order, cycle, order)
        g_ptr_array_add(locks, (void *)locks_name(view, process, order->held->lock));
    g_autofree char *list = words_list(locks, locks->len);
    add_line(result, 0, g_strdup_printf("A cycle in the order of %s, in %s", list, process->program));
    ARRAY_EACH (const struct lock_order, cycle, order) {
        add_line(result, 1,
                 g_strdup_printf("thread %s took %s in",
                                 view_role_label(view, process_thread(process, order->nest->thread)),
                                 locks_name(view, process, order->held->lock)));
        add_stack(result, view, process, order->held->stack);
        add_line(result, 1, g_strdup_printf("and then asked for %s in", locks_name(view, process, order->taken->lock)));
        add_stack(result, view, process, order->taken->stack);
    }
    json_array_append_new(result->cycles, json_part_lock_order_cycle(view, process, cycle));
}

static void add_leak_cycles(struct result *result, struct view *view, const GArray *samples, unsigned most) {
    g_autoptr(GPtrArray) cycles = lost_cycles(view, samples);
    for (unsigned i = 0; i < MIN(cycles->len, most); i++) {
        struct named_cycle cycle = findings_name_cycle(cycles->pdata[i]);
        add_line(result, 0, g_strdup(wording_of_leak_cycle(view, &cycle)));
    }
    result->cycles = json_part_leak_cycles(view, samples);
}

void cycles_describe(struct result *result, struct view *view, const GArray *samples, unsigned most) {
    g_array_set_size(result->cycle_lines, 0);
    g_clear_pointer(&result->cycles, json_decref);
    if (!result->culprits->len)
        return;
    if (result->metric->sources[0].table == TABLE_LEAKS)
        add_leak_cycles(result, view, samples, most);
    if (result->metric->sources[0].table != TABLE_CYCLES)
        return;
    result->cycles = json_array();
    for (unsigned i = 0; i < MIN(samples->len, most); i++) {
        const struct sample *sample = &g_array_index(samples, struct sample, i);
        const struct process *process = sample->thread->process;
        add_lock_cycle(result, view, process,
                       suppressions_lock_cycles(view, process).cycles->pdata[sample->row->cycle]);
    }
    if (samples->len > most)
        add_line(result, 0, g_strdup_printf("and %s more; --top N shows them", COUNT_TEXT(samples->len - most)));
}

char *cycles_doubt(struct view *view, const GPtrArray *processes, const struct metric *metric) {
    POINTERS_EACH (const struct process, processes, process)
        if (metric->sources[0].table == TABLE_CYCLES && suppressions_lock_cycles(view, process).may_have_more)
            return g_strdup_printf("%s nests too many locks for the search for cycles to end", process->program);
    return NULL;
}
