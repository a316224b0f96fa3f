/* Findings about memory: first what is wrong with it, then what it was spent on. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/rules.h"
#include "analyzer/memory/memory.h"
#include "analyzer/memory/residence.h"
#include "analyzer/memory/retention.h"

enum { MOST_PROCESSES = 10, MOST_HOLDINGS = 8 };

static const struct metric regrowths = {.event = "heap",
                                        .sources = {{TABLE_REGROWTH, offsetof(struct row, regrowth.count), false}}};

static int64_t total_of(struct view *view, enum metric_id metric) {
    return samples_total(view, &metrics[metric]);
}

/* Whether a census shows that the finding's function has little of these bytes in RAM. */
static bool is_untouched(struct view *view, const struct finding *finding, enum part part, int64_t bytes) {
    if (!finding->process || view_is_filtered(view))
        return false;
    struct residence residence = residence_peak(finding->process);
    int64_t least_bytes = PERCENT_OF(bytes, TOUCHED_LEAST_PERCENT), held_bytes = 0;
    if (!residence.census || (part == PART_HEAP && residence.absent_bytes < bytes - least_bytes))
        return false;
    g_autoptr(GArray) holdings = residence_holdings(view, &residence);
    ARRAY_EACH (const struct holding, holdings, holding)
        if (holding->part == part && view_function_label(view, holding->location->function) == finding->function)
            held_bytes = quantity_add(held_bytes, holding->bytes);
    return (part == PART_HEAP ? held_bytes : residence.bytes[part]) < least_bytes;
}

/* These two count addresses. What was never touched costs no RAM, and so is no fault and comes later. */
static void find_lost_mappings(struct view *view, GArray *list, GArray *untouched) {
    struct finding finding;
    if (findings_of_lost_mappings(view, &finding))
        g_array_append_val(is_untouched(view, &finding, PART_MAPPED, finding.lost_mapping.bytes) ? untouched : list,
                           finding);
}

static void find_retention(struct view *view, GArray *list, GArray *untouched) {
    const GPtrArray *all = retention_rank(view);
    const struct retention *top = all->len ? all->pdata[0] : NULL;
    if (!top || top->bytes < MAX(PERCENT_OF(total_of(view, METRIC_PEAK_BYTES), RETENTION_LEAST_PERCENT_OF_PEAK),
                                 MEMORY_LEAST_BYTES))
        return;
    if (top->process->scan_ns &&
        PERCENT_OF(top->bytes, RETENTION_LEAST_LIVE_PERCENT) > total_of(view, METRIC_LIVE_BYTES))
        return;
    struct finding finding = {FINDING_RETENTION, &metrics[METRIC_RETAINED_BYTES],
                              top->is_in_several ? NULL : top->process, top->is_in_several, .retention = {top}};
    finding_blame(&finding, view, &top->process->nobody, top->stack);
    g_array_append_val(is_untouched(view, &finding, PART_HEAP, top->bytes) ? untouched : list, finding);
}

/* Only one that copied at least that much. */
static bool find_regrowth(struct view *view, GArray *list, int64_t least_copied_bytes) {
    g_autoptr(GPtrArray) sites = sites_of_metric(view, &regrowths);
    const struct site *worst = NULL;
    int64_t most_bytes = -1, added_bytes = 0;
    POINTERS_EACH (const struct site, sites, site) {
        int64_t copied = 0, added = 0;
        SAMPLES_EACH (site->samples, sample) {
            copied += sample->row->regrowth.copied_bytes;
            added += sample->row->regrowth.added_bytes;
        }
        if (copied > most_bytes &&
            site->value >= (copied >= MEMORY_LEAST_BYTES ? REGROWTH_COPYING_LEAST_REALLOCS : REGROWTH_LEAST_REALLOCS)) {
            worst = site;
            most_bytes = copied;
            added_bytes = added;
        }
    }
    if (!worst || most_bytes < least_copied_bytes || view->profile->uncut)
        return false;
    struct finding finding = {FINDING_REGROWTH, &metrics[METRIC_ALLOC_BYTES],
                              .regrowth = {worst->location, worst->value, added_bytes / worst->value, most_bytes}};
    finding_add_processes(&finding, worst->samples);
    finding_blame_site(&finding, view, worst);
    g_array_append_val(list, finding);
    return true;
}

/* Of the process that had most in RAM, if the view has it whole. */
static struct residence largest_residence(const struct view *view) {
    struct residence largest = {0};
    PROCESSES_EACH (view->profile, process) {
        struct residence own = view_is_filtered(view) ? largest : residence_peak(process);
        largest = residence_own_bytes(&own) > residence_own_bytes(&largest) ? own : largest;
    }
    return largest;
}

/* Where mappings outweigh the heap, its peak alone would mislead. */
static void find_mappings(struct view *view, GArray *list) {
    struct residence residence = largest_residence(view);
    if (residence.bytes[PART_MAPPED] + residence.bytes[PART_SHARED] <
        MAX(residence.bytes[PART_HEAP], MEMORY_LEAST_BYTES))
        return;
    int64_t resident_bytes = residence_own_bytes(&residence);
    struct finding finding = {FINDING_MAPPED, .process = residence.process, .mapped.resident_bytes = resident_bytes};
    g_autoptr(GArray) holdings = residence_holdings(view, &residence);
    const struct holding *top = holdings->len ? &g_array_index(holdings, struct holding, 0) : NULL;
    if (top) {
        finding.mapped.top = (struct site_share){top->location, NULL, top->bytes, resident_bytes};
        finding.mapped.part = top->part;
        finding_blame(&finding, view, &residence.process->nobody, top->stack);
    }
    g_array_append_val(list, finding);
}

/* Blocks that were never touched cost nothing, so they give way to those that were. */
static bool blame_resident_site(struct finding *finding, struct view *view) {
    g_autoptr(GArray) at_peak = samples_of_view(view, finding->metric);
    if (!at_peak->len || view_is_filtered(view))
        return false;
    struct residence residence = residence_peak(g_array_index(at_peak, struct sample, 0).thread->process);
    if (!residence.census || MIN(residence.absent_bytes, residence.census->absent_bytes) <
                                 PERCENT_OF(finding->peak.bytes, UNTOUCHED_LEAST_PERCENT_OF_PEAK))
        return false;
    g_autoptr(GArray) holdings = residence_holdings(view, &residence);
    ARRAY_EACH (const struct holding, holdings, holding) {
        if (holding->part != PART_HEAP || holding->bytes < MEMORY_LEAST_BYTES)
            continue;
        finding_add_process(finding, residence.process);
        finding->peak.is_partly_resident = true;
        finding->peak.top = (struct site_share){holding->location, NULL, holding->bytes, residence.bytes[PART_HEAP]};
        finding_blame(finding, view, &residence.process->nobody, holding->stack);
        return true;
    }
    return false;
}

void findings_add_peak(struct view *view, GArray *list, int64_t least_bytes) {
    int64_t peak_bytes = total_of(view, METRIC_PEAK_BYTES);
    if (peak_bytes < least_bytes)
        return;
    struct finding finding = {FINDING_PEAK, &metrics[METRIC_PEAK_BYTES], .peak.bytes = peak_bytes};
    if (!blame_resident_site(&finding, view))
        finding.peak.top = finding_blame_top_site(&finding, view);
    g_array_append_val(list, finding);
}

static bool is_about_live_bytes(enum finding_kind kind) {
    return kind == FINDING_PEAK || kind == FINDING_LARGE_SITE || kind == FINDING_MAPPED || kind == FINDING_GROWTH ||
           kind == FINDING_LEAK || kind == FINDING_LOST_MAPPING || kind == FINDING_RETENTION;
}

static bool is_blamed(struct view *view, const GArray *list, const struct location *location) {
    ARRAY_EACH (const struct finding, list, finding)
        if (finding->function == view_function_label(view, location->function) && is_about_live_bytes(finding->kind))
            return true;
    return false;
}

/* The largest site may be only one of a few, and a runtime keeps small objects in mappings. */
static void find_large_sites(struct view *view, GArray *list) {
    struct residence residence = largest_residence(view);
    g_autoptr(GArray) holdings = residence.point ? residence_holdings(view, &residence) : NULL;
    for (unsigned i = 0; holdings && i < MIN(holdings->len, MOST_HOLDINGS); i++) {
        const struct holding *holding = &g_array_index(holdings, struct holding, i);
        int64_t bytes = 0, whole_bytes = residence_own_bytes(&residence);
        ARRAY_EACH (const struct holding, holdings, other)
            bytes = quantity_add(bytes, other->place == holding->place ? other->bytes : 0);
        if (bytes < MAX(PERCENT_OF(whole_bytes, LARGE_SITE_LEAST_PERCENT_OF_RSS), LARGE_SITE_LEAST_BYTES) ||
            holding->location->function->kind == FUNCTION_MARKER || is_blamed(view, list, holding->location))
            continue;
        struct finding finding = {
            FINDING_LARGE_SITE, &metrics[METRIC_PEAK_TOTAL_BYTES], residence.process,
            .large_site = {bytes, {holding->location, NULL, MIN(bytes, whole_bytes), whole_bytes}}};
        finding_blame(&finding, view, &residence.process->nobody, holding->stack);
        g_array_append_val(list, finding);
    }
}

static void find_copy_on_write(struct view *view, GArray *list) {
    struct finding finding = {FINDING_COPY_ON_WRITE, &metrics[METRIC_COPY_ON_WRITE_BYTES],
                              .copy_on_write.bytes = total_of(view, METRIC_COPY_ON_WRITE_BYTES)};
    if (finding.copy_on_write.bytes <
        MAX(PERCENT_OF(total_of(view, METRIC_PEAK_RSS_BYTES), COPY_ON_WRITE_LEAST_PERCENT_OF_RSS),
            COPY_ON_WRITE_LEAST_BYTES))
        return;
    PROCESSES_EACH (view->profile, process)
        finding.copy_on_write.children += process->copying_children;
    finding.copy_on_write.top = finding_blame_top_site(&finding, view);
    g_array_append_val(list, finding);
}

static void find_churn(struct view *view, GArray *list) {
    int64_t temp_count = total_of(view, METRIC_TEMP_COUNT), count = total_of(view, METRIC_ALLOC_COUNT);
    if (temp_count < MAX(CHURN_LEAST_ALLOCATIONS, PERCENT_OF(count, CHURN_LEAST_PERCENT)))
        return;
    struct finding finding = {FINDING_CHURN, &metrics[METRIC_TEMP_COUNT], .churn = {temp_count, .allocations = count}};
    finding.churn.top = finding_blame_top_site(&finding, view);
    g_array_append_val(list, finding);
}

/* Beside filtered figures, those of a whole process would mislead. */
static void find_in_largest(struct view *view, GArray *list,
                            bool (*find)(struct view *, GArray *, const struct process *)) {
    g_autoptr(GPtrArray) processes = memory_processes(view->profile);
    for (unsigned i = 0; i < MIN(processes->len, MOST_PROCESSES) && !view_is_filtered(view); i++)
        if (find(view, list, processes->pdata[i]))
            return;
}

static bool is_leak_large(struct view *view) {
    return total_of(view, METRIC_LEAK_BYTES) >=
           MAX(PERCENT_OF(total_of(view, METRIC_PEAK_BYTES), LEAK_LARGE_PERCENT_OF_PEAK), MEMORY_LEAST_BYTES);
}

void findings_add_memory_faults(struct view *view, GArray *list, GArray *untouched) {
    if (is_leak_large(view))
        findings_add_leak(view, list);
    find_lost_mappings(view, list, untouched);
    find_in_largest(view, list, findings_add_growth);
    find_in_largest(view, list, findings_add_fragmentation);
    find_copy_on_write(view, list);
    find_retention(view, list, untouched);
}

void findings_add_memory_costs(struct view *view, GArray *list, const GArray *untouched) {
    int64_t peak_bytes = total_of(view, METRIC_PEAK_BYTES);
    if (!is_leak_large(view))
        findings_add_leak(view, list);
    bool has_regrowth = find_regrowth(
        view, list,
        REGROWTH_LARGE_PEAK_TIMES * MIN(MAX(peak_bytes, MEMORY_LEAST_BYTES), INT64_MAX / REGROWTH_LARGE_PEAK_TIMES));
    find_mappings(view, list);
    findings_add_peak(view, list, MEMORY_LEAST_BYTES);
    find_large_sites(view, list);
    g_array_append_vals(list, untouched->data, untouched->len);
    if (!has_regrowth)
        find_regrowth(view, list, 0);
    find_churn(view, list);
}
