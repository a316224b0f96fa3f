/* The Callgrind format, for KCachegrind and callgrind_annotate: costs by source line, and calls between functions.
 * Each thread is a function that calls its outermost frames. */
#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/export.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/numbering.h"

#include <inttypes.h>

/* A line's own cost when `callee` is NULL; else the cost of its calls to that function. */
struct cost {
    const struct location *line, *callee;
    const char *thread; /* the caller, when `line` is NULL */
    int64_t value;
};

struct call_total {
    const struct call *call;
    int64_t value;
};

struct callgrind {
    struct view *view;
    FILE *out;
    struct numbering *cost_keys, *names;
    GArray *costs;
};

static void add_cost(struct callgrind *file, struct cost cost) {
    const void *caller = cost.line ? (const void *)cost.line : cost.thread;
    struct cost *sum = numbering_slot(file->costs, numbering_add(file->cost_keys, caller, cost.callee, NULL));
    cost.value += sum->value;
    *sum = cost;
}

static bool is_recursive(const struct call *call) {
    for (const struct call *outer = call->caller; outer; outer = outer->caller)
        if (outer->location->function == call->location->function && outer->location->file == call->location->file)
            return true;
    return false;
}

static void add_total(GArray *totals, const struct call *call, int64_t value) {
    struct call_total *total = numbering_slot(totals, call->id);
    *total = (struct call_total){call, total->value + value};
}

static int64_t collect_costs(struct callgrind *file) {
    struct view *view = file->view;
    g_autoptr(GArray) samples = samples_of_view(view, view->metric);
    g_autoptr(GArray) totals = g_array_new(false, true, sizeof(struct call_total));
    int64_t sum = 0;
    SAMPLES_EACH (samples, sample) {
        const struct call *call = export_call(view, view->metric, sample);
        add_cost(file, (struct cost){call->location, NULL, NULL, sample->value});
        add_total(totals, call, sample->value);
        while (call->caller)
            call = call->caller;
        add_cost(file, (struct cost){NULL, call->location, view_role_label(view, sample->thread), sample->value});
        sum += sample->value;
    }
    for (guint id = totals->len; id-- > 0;) {
        struct call_total total = g_array_index(totals, struct call_total, id);
        if (!total.call || !total.call->caller)
            continue;
        add_total(totals, total.call->caller, total.value);
        /* Readers add up the calls to a function, so only its outermost call in a stack may carry the cost. */
        int64_t value = is_recursive(total.call) ? 0 : total.value;
        add_cost(file, (struct cost){total.call->caller->location, total.call->location, NULL, value});
    }
    return sum;
}

/* A name is spelt once and then goes by its number, which also keeps one that starts with "(" unambiguous. */
static void print_name(struct callgrind *file, const char *prefix, const char *key, const char *name) {
    bool is_new;
    guint number = numbering_add(file->names, words_intern_exact(key), words_intern_exact(name), &is_new) + 1;
    fprintf(file->out, "%s%s=(%u)%s%s\n", prefix, key, number, is_new ? " " : "", is_new ? name : "");
}

static void print_function(struct callgrind *file, const char *prefix, const struct location *location) {
    print_name(file, prefix, "ob", location->module ? location->module->name : "???");
    print_name(file, prefix, "fl", location->file ? location->file : "???");
    print_name(file, prefix, "fn", view_function_label(file->view, location->function));
}

static void print_cost(struct callgrind *file, const struct cost *cost) {
    if (cost->line) {
        print_function(file, "", cost->line);
    } else {
        g_autofree char *name = g_strdup_printf("[thread %s]", cost->thread);
        print_function(file, "", &(struct location){.function = &(struct function){.name = name, .full_name = name}});
    }
    int line = cost->line ? cost->line->line : 0;
    if (cost->callee) {
        /* callgrind_annotate stumbles over a file in which no line has a cost of its own. */
        fprintf(file->out, "%d 0\n", line);
        print_function(file, "c", cost->callee);
        /* Calls are not counted, and readers pass over a call that was made no times. */
        fprintf(file->out, "calls=1 %d\n", cost->callee->line);
    }
    fprintf(file->out, "%d %" PRId64 "\n", line, cost->value);
}

static void print_header(struct view *view, FILE *out, int64_t total) {
    const struct metric *metric = view->metric;
    g_autofree char *event =
        g_strdelimit(g_strconcat(metric->name, metric->unit == UNIT_NS ? "-ns" : "", NULL), "-", '_');
    fputs("# callgrind format\nversion: 1\ncreator: libprof " LIBPROF_VERSION "\n", out);
    fprintf(out, "pid: %" PRId64 "\ncmd: %s\n", export_process(view)->pid, export_process(view)->command);
    fprintf(out, "positions: line\nevents: %s\nsummary: %" PRId64 "\n\n", event, total);
}

bool render_callgrind(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(Numbering) cost_keys = numbering_create(), names = numbering_create();
    g_autoptr(GArray) costs = g_array_new(false, true, sizeof(struct cost));
    struct callgrind file = {view, out, cost_keys, names, costs};
    print_header(view, out, collect_costs(&file));
    for (guint i = 0; i < costs->len; i++)
        print_cost(&file, &g_array_index(costs, struct cost, i));
    return true;
}
