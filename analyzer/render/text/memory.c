/* The text report's memory: a line for each kind over time, the joint peak's sites, what was resident and what keeps
 * it. */
#include "analyzer/memory/memory.h"
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings.h"
#include "analyzer/memory/residence.h"
#include "analyzer/memory/retention.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"
#include "analyzer/wording/wording.h"

#include <inttypes.h>

enum { LEAST_PEAK_BYTES = 1 << 20, LEAST_RESIDENT_BYTES = 16 << 20, COLUMNS = 40, WHOLE_PER_LEAST_PART = 200 };

static int64_t heap_bytes(const struct point *point) {
    return point->heap_bytes;
}

static int64_t mapped_bytes(const struct point *point) {
    return point->mapped_bytes;
}

static int64_t resident_bytes(const struct point *point) {
    return point->rss_bytes ? point->program_rss_bytes : NONE;
}

/* A value holds until the next point, and a column shows the largest that it covers. `peak_bytes` is 0 where only
 * the points tell it. */
static void add_graph(struct grid *grid, const struct process *process, const char *title,
                      int64_t (*value_of)(const struct point *), int64_t peak_bytes) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int64_t columns[COLUMNS] = {0}, held = 0, most = 0;
    int64_t span_ns = MAX(process->duration_ns, process->points[process->point_count - 1].time_ns);
    int column = 0;
    for (size_t i = 0; i < process->point_count; i++) {
        const struct point *point = &process->points[i];
        while (column < MIN(quantity_scale(COLUMNS, point->time_ns, span_ns), COLUMNS - 1))
            columns[++column] = held;
        held = value_of(point) == NONE ? held : value_of(point);
        columns[column] = MAX(columns[column], held);
        most = MAX(most, held);
    }
    if (!most)
        return;
    g_autoptr(GString) graph = g_string_new(NULL);
    for (int i = 0; i < COLUMNS; i++)
        g_string_append(graph, bars[(columns[i] * 8 + most - 1) / most]);
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, title);
    grid_text(grid, graph->str);
    grid_cell(grid, "up to %s", BYTES_TEXT(peak_bytes ?: most));
}

static void add_part(struct grid *grid, int64_t bytes, int64_t whole_bytes, const char *text, const char *remark) {
    if (!bytes)
        return;
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, BYTES_TEXT(bytes));
    grid_text(grid, SHARE_TEXT(MIN(bytes, whole_bytes), whole_bytes));
    grid_cell(grid, "%s%s", text, remark);
}

/* A peak that is `missed_bytes` above the point was at another time. */
static struct grid *start_parts(const struct printer *printer, const char *title, int64_t bytes, int64_t missed_bytes,
                                const struct point *point) {
    bool is_missed = missed_bytes > bytes / WHOLE_PER_LEAST_PART;
    g_autofree char *remark =
        g_strconcat(BYTES_TEXT(bytes), is_missed ? "; the parts are from " : " at ", TIME_TEXT(point->time_ns), NULL);
    printer_heading(printer, title, remark);
    return grid_create("rrL");
}

static void add_missed(struct grid *grid, int64_t missed_bytes, int64_t whole_bytes) {
    if (missed_bytes > whole_bytes / WHOLE_PER_LEAST_PART)
        add_part(grid, missed_bytes, whole_bytes, "missed", ": the peak came between two recorded moments");
}

static void print_joint_peak(struct view *view, const struct printer *printer, const struct process *process) {
    const struct point *peak = &process->peaks.joint;
    int64_t total_bytes = process->peaks.joint_bytes, rest_bytes = point_total_bytes(peak);
    int64_t missed_bytes = total_bytes - rest_bytes;
    g_autoptr(GPtrArray) layers = memory_joint_peak_layers(view, process);
    struct grid *grid = start_parts(printer, "Heap and mappings at their joint peak", total_bytes, missed_bytes, peak);
    for (unsigned i = 0; i < MIN(layers->len, text_limit(view, 3)); i++) {
        const struct layer *layer = layers->pdata[i];
        add_part(grid, layer->largest_bytes, total_bytes, layer->place, layer->mapped ? ", mapped" : "");
        rest_bytes = MAX(rest_bytes - layer->largest_bytes, 0);
    }
    add_part(grid, rest_bytes, total_bytes, "smaller stacks", "");
    add_missed(grid, missed_bytes, total_bytes);
    grid_finish(grid, printer);
}

static void add_holdings(struct view *view, struct grid *grid, const GArray *holdings, enum part part,
                         int64_t whole_bytes) {
    unsigned count = 0;
    ARRAY_EACH (const struct holding, holdings, holding) {
        if (holding->part != part || holding->bytes < whole_bytes / 100 || count++ >= text_limit(view, 3))
            continue;
        grid_row(grid, STYLE_DIM);
        grid_text(grid, "");
        grid_text(grid, "");
        grid_cell(grid, "  %s from %s", BYTES_TEXT(holding->bytes), holding->place);
    }
}

static void print_residence(struct view *view, const struct printer *printer, const struct residence *residence,
                            const char *title) {
    int64_t total_bytes = residence_own_bytes(residence);
    g_autoptr(GArray) holdings = residence_holdings(view, residence);
    struct grid *grid = start_parts(printer, title, total_bytes, residence->missed_bytes, residence->point);
    for (enum part part = 0; part < PARTS; part++) {
        int64_t absent_bytes = part == PART_HEAP     ? residence->absent_bytes
                               : part == PART_MAPPED ? residence->point->mapped_bytes - residence->bytes[PART_MAPPED] -
                                                           residence->bytes[PART_SHARED]
                                                     : 0;
        g_autoptr(GString) remark = g_string_new(NULL);
        g_string_printf(remark, ": %s", parts[part].description);
        if (absent_bytes >= total_bytes / 100)
            g_string_append_printf(remark, ", less %s not in RAM", BYTES_TEXT(absent_bytes));
        if (part == PART_INHERITED && residence->still_shared_bytes != NONE)
            g_string_append_printf(remark, ", %s of it still shared", BYTES_TEXT(residence->still_shared_bytes));
        if (part != PART_PROFILER && residence->bytes[part] >= total_bytes / WHOLE_PER_LEAST_PART)
            add_part(grid, residence->bytes[part], total_bytes, parts[part].name, remark->str);
        add_holdings(view, grid, holdings, part, total_bytes);
    }
    add_missed(grid, residence->missed_bytes, total_bytes);
    grid_row(grid, STYLE_DIM);
    grid_text(grid, "");
    grid_text(grid, "");
    grid_cell(grid, "not counted: %s of %s", BYTES_TEXT(residence->bytes[PART_PROFILER]),
              parts[PART_PROFILER].description);
    grid_finish(grid, printer);
}

static void print_residences(struct view *view, const struct printer *printer, const struct process *process) {
    struct residence largest = residence_peak(process), last = residence_last(process);
    if (!largest.point)
        return;
    print_residence(view, printer, &largest, "Resident memory at its largest");
    int64_t change_bytes = 0;
    for (enum part part = 0; part < PARTS; part++)
        change_bytes += part == PART_PROFILER ? 0 : ABS(largest.bytes[part] - last.bytes[part]);
    bool is_running = g_str_equal(process->ending.kind, "running") && !view->profile->uncut;
    if (change_bytes > largest.point->program_rss_bytes / 10 &&
        (is_running || residence_own_bytes(&last) > largest.point->program_rss_bytes / 4))
        print_residence(view, printer, &last, is_running ? "Resident memory now" : "Resident memory at the end");
}

void text_leak_cycles(struct view *view, const struct printer *printer) {
    g_autoptr(GArray) leaks = samples_of_view(view, &metrics[METRIC_LEAK_BYTES]);
    g_autoptr(GPtrArray) cycles = lost_cycles(view, leaks);
    if (cycles->len)
        printer_heading(printer, "Cycles of lost blocks", NULL);
    for (unsigned i = 0; i < MIN(cycles->len, text_limit(view, view->options.metric ? 10 : 3)); i++) {
        struct named_cycle cycle = findings_name_cycle(cycles->pdata[i]);
        printer_sentence(printer, STYLE_PLAIN, wording_of_leak_cycle(view, &cycle));
    }
}

void text_retainers(struct view *view, const struct printer *printer) {
    const GPtrArray *all = retention_rank(view);
    if (all->len)
        printer_heading(printer, "What keeps blocks alive", "--metric retained-bytes");
    for (unsigned i = 0; i < MIN(all->len, text_limit(view, view->options.metric ? 10 : 3)); i++)
        printer_sentence(printer, STYLE_PLAIN, wording_of_retention(all->pdata[i]));
}

void text_memory(struct view *view, const struct printer *printer) {
    g_autoptr(GPtrArray) processes = memory_processes(view->profile);
    const struct process *process = processes->len ? processes->pdata[0] : NULL;
    const struct point *peak = process ? &process->peaks.joint : NULL;
    /* Beside filtered figures, the whole process's would mislead. */
    if (!peak ||
        (process->peaks.joint_bytes < LEAST_PEAK_BYTES && process->peaks.resident_bytes < LEAST_RESIDENT_BYTES) ||
        view_is_filtered(view))
        return;
    g_autofree char *whose =
        g_strdup_printf("of the largest process, %s (pid %" PRId64 ")", process->program, process->pid);
    printer_heading(printer, "Memory over time", view->profile->processes->len > 1 ? whose : NULL);
    struct grid *grid = grid_create("lll");
    add_graph(grid, process, "heap", heap_bytes, timeline_heap_peak_bytes(process));
    add_graph(grid, process, "mapped", mapped_bytes, 0);
    add_graph(grid, process, "resident", resident_bytes, process->peaks.resident_bytes);
    grid_finish(grid, printer);
    if (peak->mapped_bytes && peak->mapped_bytes >= point_total_bytes(peak) / 10)
        print_joint_peak(view, printer, process);
    print_residences(view, printer, process);
}
