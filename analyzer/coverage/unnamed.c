#include "analyzer/coverage/unnamed.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"

#include <string.h>

enum { MAX_MODULES = 64 };

struct suspect {
    const struct module *module; /* NULL for JIT code */
    bool runtime;
    const struct metric *metric; /* in which its share is largest */
    int64_t part, whole;
};

struct suspects {
    struct suspect list[MAX_MODULES];
    unsigned count;
};

static int find_suspect(const struct suspects *suspects, const struct module *module) {
    for (unsigned i = 0; i < suspects->count; i++)
        if (suspects->list[i].module == module)
            return (int)i;
    return NONE;
}

static void add_suspect(struct view *view, struct suspects *suspects, const struct module *module) {
    if (suspects->count < MAX_MODULES && names_module_problem(view->profile->names, module) &&
        find_suspect(suspects, module) == NONE)
        suspects->list[suspects->count++] = (struct suspect){module, view_is_runtime(view, module), NULL, 0, 1};
}

/* A bit for each suspect that has an unnamed frame on the stack. A stripped C library is under every stack and
 * hides nothing, so it counts only where it is the site. */
static uint64_t *stack_masks(struct view *view, const struct suspects *suspects, const struct process *process) {
    uint64_t *masks = g_new(uint64_t, process->stack_count);
    for (size_t i = 0; i < process->stack_count; i++) {
        const struct stack *stack = &process->stacks[i];
        const struct frame *frame = &process->frames[stack->frame];
        masks[i] = stack->parent == NONE ? 0 : masks[stack->parent];
        int index = frame->label || frame->python_names ? NONE : find_suspect(suspects, frame->module);
        if (index == NONE || suspects->list[index].runtime)
            continue;
        if (names_of_frame(view->profile->names, process, stack->frame)->locations[0]->function->kind ==
            FUNCTION_UNNAMED)
            masks[i] |= UINT64_C(1) << index;
    }
    return masks;
}

static double share_of(const struct suspect *suspect) {
    return (double)suspect->part / (double)suspect->whole;
}

static void measure(struct view *view, struct suspects *suspects, const struct metric *metric) {
    g_autoptr(GArray) samples = samples_of_view(view, metric);
    g_autofree uint64_t *masks = NULL;
    const struct process *process = NULL;
    int64_t parts[MAX_MODULES] = {0}, whole = 0;
    SAMPLES_EACH (samples, sample) {
        if (!masks || sample->thread->process != process) {
            process = sample->thread->process;
            g_free(masks);
            masks = stack_masks(view, suspects, process);
        }
        uint64_t mask = masks[sample->stack];
        const struct location *site = view_site(view, process, sample->stack);
        int index = site->function->kind == FUNCTION_UNNAMED ? find_suspect(suspects, site->module) : NONE;
        for (mask |= index == NONE ? 0 : UINT64_C(1) << index; mask; mask &= mask - 1)
            parts[__builtin_ctzll(mask)] += sample->value;
        whole += sample->value;
    }
    for (unsigned i = 0; whole && i < suspects->count; i++) {
        struct suspect measured = {suspects->list[i].module, suspects->list[i].runtime, metric, parts[i], whole};
        /* The first metric stays, unless another tells a different story. */
        if (share_of(&measured) > 4 * share_of(&suspects->list[i]))
            suspects->list[i] = measured;
    }
}

static const char *name_of(const struct suspect *suspect) {
    return suspect->module ? suspect->module->name : "[jit]";
}

static int compare_shares(const void *left, const void *right) {
    double a = share_of(left), b = share_of(right);
    return (a < b) - (a > b) ?: strcmp(name_of(left), name_of(right));
}

/* One warning covers the first suspect and the others with its problem, which are then struck off. */
static char *describe_group(struct view *view, struct suspect *first, const struct suspect *end) {
    struct names *names = view->profile->names;
    const char *problem = names_module_problem(names, first->module);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    for (struct suspect *other = first + 1; other < end; other++) {
        if (!other->part || names_module_problem(names, other->module) != problem)
            continue;
        g_ptr_array_add(others, g_strdup_printf("%s (%s%s%s)", name_of(other), SHARE_TEXT(other->part, other->whole),
                                                other->metric == first->metric ? "" : " of ",
                                                other->metric == first->metric ? "" : other->metric->name));
        other->part = 0;
    }
    g_autofree char *list = words_list(others, 4);
    return g_strdup_printf("%s has unnamed frames in the stacks of %s of %s: %s.%s%s%s", name_of(first),
                           SHARE_TEXT(first->part, first->whole), first->metric->name, problem,
                           others->len ? " The same goes for " : "", list, others->len ? "." : "");
}

static const enum metric_id main_metrics[] = {METRIC_ALLOC_BYTES, METRIC_BLOCKED, METRIC_CPU, METRIC_MAPPED_BYTES};

void unnamed_warn(struct view *view, const struct metric *metric, GPtrArray *warnings) {
    struct suspects suspects = {0};
    add_suspect(view, &suspects, NULL);
    PROCESSES_EACH (view->profile, process)
        for (size_t i = 0; i < process->module_count; i++)
            add_suspect(view, &suspects, process->modules[i]);
    for (size_t i = 0; suspects.count && i < (metric ? 1 : G_N_ELEMENTS(main_metrics)); i++) {
        const struct metric *each = metric ?: &metrics[main_metrics[i]];
        if (metric || each->unit != UNIT_NS || profile_time_matters(view->profile, samples_total(view, each), 1))
            measure(view, &suspects, each);
    }

    qsort(suspects.list, suspects.count, sizeof(struct suspect), compare_shares);
    struct suspect *end = suspects.list + suspects.count;
    for (struct suspect *suspect = suspects.list; suspect < end; suspect++)
        if (suspect->runtime && share_of(suspect) < 0.05)
            suspect->part = 0;
    for (struct suspect *suspect = suspects.list; suspect < end; suspect++)
        if (suspect->part)
            g_ptr_array_add(warnings, describe_group(view, suspect, end));
}

/* By stack: the outermost frame, if its callers are unknown; else NONE. */
static int32_t *find_breaks(const struct process *process) {
    const char *marker = words_intern_exact("[unknown callers]");
    int32_t *breaks = g_new(int32_t, process->stack_count);
    for (size_t i = 0; i < process->stack_count; i++) {
        const struct stack *stack = &process->stacks[i];
        breaks[i] = stack->parent == NONE                                    ? NONE
                    : process_wrapped_call(process, stack->parent) == marker ? stack->frame
                                                                             : breaks[stack->parent];
    }
    return breaks;
}

static bool warn_of_breaks(struct view *view, const struct metric *metric, GPtrArray *warnings) {
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    int64_t count = 0, part = 0, whole = 0;
    PROCESSES_EACH (view->profile, process) {
        g_autoptr(GArray) samples = samples_of_process(view, process, metric);
        g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
        g_autofree int32_t *breaks = find_breaks(process);
        SAMPLES_EACH (samples, sample) {
            whole = quantity_add(whole, sample->value);
            if (breaks[sample->stack] == NONE)
                continue;
            const struct module *module = process->frames[breaks[sample->stack]].module;
            const char *name = module ? module->name : "generated code";
            part = quantity_add(part, sample->value);
            count += g_hash_table_add(counted, GINT_TO_POINTER(sample->stack));
            if (!g_ptr_array_find(modules, name, NULL))
                g_ptr_array_add(modules, (void *)name);
        }
    }
    g_autofree char *list = words_list(modules, 3);
    if (count)
        g_ptr_array_add(
            warnings,
            g_strdup_printf(
                "%s stack%s, with %s of %s, could not be followed past %s, which has no unwind table there; "
                "[unknown callers] marks the cut. Build it with -fasynchronous-unwind-tables or frame pointers.",
                COUNT_TEXT(count), words_plural(count), SHARE_TEXT(part, whole), metric->name, list));
    return count;
}

void unnamed_warn_of_gaps(struct view *view, const struct metric *metric, GPtrArray *warnings) {
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < (metric ? 1 : G_N_ELEMENTS(main_metrics)); i++)
        if (warn_of_breaks(view, metric ?: &metrics[main_metrics[i]], warnings))
            break;
    PROCESSES_EACH (view->profile, process) {
        for (size_t i = 0; i < process->module_count; i++) {
            const char *loss = names_module_loss(view->profile->names, process->modules[i]);
            if (loss && g_hash_table_add(told, (void *)process->modules[i]))
                g_ptr_array_add(warnings, g_strdup_printf("%s: %s.", process->modules[i]->name, loss));
        }
    }
}
