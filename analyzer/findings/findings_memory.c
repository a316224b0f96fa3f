/* Findings about memory: first what is wrong with it, then what it was spent on. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings_draft.h"
#include "analyzer/memory/memory.h"
#include "analyzer/memory/residence.h"
#include "analyzer/memory/retention.h"

enum {
    LEAST_BYTES = 1 << 20,
    LEAST_CHURN = 100000,
    MOST_PROCESSES = 10,
    LEAST_REGROWTHS = 100,
    MANY_REGROWTHS = 1000,
};

static const struct metric regrowths = {.event = "heap",
                                        .sources = {{TABLE_REGROWTH, offsetof(struct row, regrowth.count), false}}};

static int64_t total_of(const struct findings *findings, enum metric_id metric) {
    return samples_total(findings->view, &metrics[metric]);
}

static void find_leak(struct findings *findings) {
    const struct metric *metric = &metrics[METRIC_LEAK_ROOT_BYTES];
    g_autoptr(GArray) samples = samples_of_view(findings->view, metric);
    int64_t bytes = 0, count = 0, direct_bytes = sites_direct_bytes(samples);
    SAMPLES_EACH (samples, sample) {
        bytes += sample->value;
        count += sample->row->leaks.count;
    }
    if (!bytes)
        return;
    SAY(findings, "%s leaked in %s block%s", BYTES_TEXT(bytes), COUNT_TEXT(count), words_plural(count));
    if (direct_bytes < bytes)
        SAY(findings, ", %s of it directly", BYTES_TEXT(direct_bytes));
    conclude_with_site(findings, "leak", direct_bytes < bytes ? metric : &metrics[METRIC_LEAK_BYTES],
                       direct_bytes < bytes ? "of it hangs on lost blocks from" : "of it was allocated in");
}

static void find_retention(struct findings *findings) {
    g_autoptr(GPtrArray) all = retention_rank(findings->view);
    const struct retention *top = all->len ? all->pdata[0] : NULL;
    if (!top || top->bytes < MAX(total_of(findings, METRIC_PEAK_BYTES) / 20, LEAST_BYTES))
        return;
    if (top->process->scan_ns && top->bytes / 2 > total_of(findings, METRIC_LIVE_BYTES)) /* freed since the scan */
        return;
    g_autofree char *text = retention_describe(top);
    SAY(findings, "%s", text);
    accuse(findings, &top->process->nobody, top->stack);
    conclude(findings, "retention", &metrics[METRIC_RETAINED_BYTES]);
}

/* Only one that copied at least that much. */
static bool find_regrowth(struct findings *findings, int64_t least_copied_bytes) {
    g_autoptr(GPtrArray) sites = sites_of_metric(findings->view, &regrowths);
    const struct site *worst = NULL;
    int64_t most_bytes = -1, added_bytes = 0;
    POINTERS_EACH (const struct site, sites, site) {
        int64_t copied = 0, added = 0;
        SAMPLES_EACH (site->samples, sample) {
            copied += sample->row->regrowth.copied_bytes;
            added += sample->row->regrowth.added_bytes;
        }
        if (copied > most_bytes && site->value >= (copied >= LEAST_BYTES ? LEAST_REGROWTHS : MANY_REGROWTHS)) {
            worst = site;
            most_bytes = copied;
            added_bytes = added;
        }
    }
    if (!worst || most_bytes < least_copied_bytes || findings->view->profile->uncut)
        return false;
    SAY(findings,
        "%s grew buffers by %s small reallocs of %s on average, which copied %s; doubling the size would take a few",
        worst->place, COUNT_TEXT(worst->value), BYTES_TEXT(added_bytes / worst->value), BYTES_TEXT(most_bytes));
    accuse_site(findings, worst);
    conclude(findings, "regrowth", &metrics[METRIC_ALLOC_BYTES]);
    return true;
}

/* Of the process that had most in RAM, if the view has it whole. */
static struct residence largest_residence(const struct view *view) {
    struct residence largest = {0};
    PROCESSES_EACH (view->profile, process) {
        struct residence own = view_is_filtered(view) ? largest : residence_largest(process);
        largest = residence_own_bytes(&own) > residence_own_bytes(&largest) ? own : largest;
    }
    return largest;
}

/* Where mappings outweigh the heap, its peak alone would mislead. */
static void find_mappings(struct findings *findings) {
    struct residence residence = largest_residence(findings->view);
    if (residence.bytes[PART_MAPPED] + residence.bytes[PART_SHARED] < MAX(residence.bytes[PART_HEAP], LEAST_BYTES))
        return;
    SAY(findings, "Resident memory peaked at %s", BYTES_TEXT(residence_own_bytes(&residence)));
    say_process(findings, residence.process);
    g_autoptr(GArray) holdings = residence_holdings(findings->view, &residence);
    const struct holding *top = holdings->len ? &g_array_index(holdings, struct holding, 0) : NULL;
    if (top) {
        SAY(findings, "; %s of it was %s in %s", SHARE_TEXT(top->bytes, residence_own_bytes(&residence)),
            top->part == PART_HEAP ? "allocated" : "mapped", top->place);
        accuse(findings, &residence.process->nobody, top->stack);
    }
    conclude(findings, "mapped", NULL);
}

/* Blocks that were never touched cost nothing, so they give way to those that were. */
static bool conclude_with_resident_site(struct findings *findings, int64_t peak_bytes) {
    struct residence residence = largest_residence(findings->view);
    if (!residence.census || MIN(residence.absent_bytes, residence.census->absent_bytes) < peak_bytes / 4)
        return false;
    g_autoptr(GArray) holdings = residence_holdings(findings->view, &residence);
    ARRAY_EACH (const struct holding, holdings, holding) {
        if (holding->part != PART_HEAP || holding->bytes < LEAST_BYTES)
            continue;
        SAY(findings, ", but %s was in RAM; %s of that was allocated in %s", BYTES_TEXT(residence.bytes[PART_HEAP]),
            SHARE_TEXT(holding->bytes, residence.bytes[PART_HEAP]), holding->place);
        accuse(findings, &residence.process->nobody, holding->stack);
        conclude(findings, "peak", &metrics[METRIC_PEAK_BYTES]);
        return true;
    }
    return false;
}

void findings_add_peak(struct findings *findings, int64_t least_bytes) {
    int64_t peak_bytes = total_of(findings, METRIC_PEAK_BYTES);
    if (peak_bytes < least_bytes)
        return;
    SAY(findings, "The %sheap peaked at %s", findings->view->profile->processes->len > 1 ? "largest " : "",
        BYTES_TEXT(peak_bytes));
    if (!conclude_with_resident_site(findings, peak_bytes))
        conclude_with_site(findings, "peak", &metrics[METRIC_PEAK_BYTES], "of it was allocated in");
}

static bool is_accused(const struct findings *findings, const struct location *location) {
    ARRAY_EACH (const struct finding, findings->list, finding)
        if (finding->function == view_function_label(findings->view, location->function) &&
            g_strv_contains((const char *[]){"peak", "mapped", "growth", "leak", "retention", NULL}, finding->kind))
            return true;
    return false;
}

/* The largest site may be only one of a few, and a runtime keeps small objects in mappings. */
static void find_other_holders(struct findings *findings) {
    enum { MOST_HOLDINGS = 8, LEAST_PERCENT = 15, LEAST_HELD_BYTES = 16 * LEAST_BYTES };
    struct residence residence = largest_residence(findings->view);
    g_autoptr(GArray) holdings = residence.point ? residence_holdings(findings->view, &residence) : NULL;
    for (unsigned i = 0; holdings && i < MIN(holdings->len, MOST_HOLDINGS); i++) {
        const struct holding *holding = &g_array_index(holdings, struct holding, i);
        int64_t bytes = 0, whole_bytes = residence_own_bytes(&residence);
        ARRAY_EACH (const struct holding, holdings, other)
            bytes = quantity_add(bytes, other->place == holding->place ? other->bytes : 0);
        if (bytes < MAX(whole_bytes / 100 * LEAST_PERCENT, LEAST_HELD_BYTES) ||
            holding->location->function->kind == FUNCTION_MARKER || is_accused(findings, holding->location))
            continue;
        SAY(findings, "%s had %s in RAM at the peak, %s of all", holding->place, BYTES_TEXT(bytes),
            SHARE_TEXT(MIN(bytes, whole_bytes), whole_bytes));
        say_process(findings, residence.process);
        accuse(findings, &residence.process->nobody, holding->stack);
        conclude(findings, "peak", &metrics[METRIC_PEAK_TOTAL_BYTES]);
    }
}

static void find_churn(struct findings *findings) {
    int64_t temp_count = total_of(findings, METRIC_TEMP_COUNT), count = total_of(findings, METRIC_ALLOC_COUNT);
    if (temp_count < MAX(LEAST_CHURN, count / 4))
        return;
    SAY(findings, "%s of the %s allocations were freed again at once", SHARE_TEXT(temp_count, count),
        COUNT_TEXT(count));
    conclude_with_site(findings, "churn", &metrics[METRIC_TEMP_COUNT], "of those came from");
}

/* Beside filtered figures, those of a whole process would mislead. */
static void find_in_largest(struct findings *findings, bool (*find)(struct findings *, const struct process *)) {
    g_autoptr(GPtrArray) processes = memory_processes(findings->view->profile);
    for (unsigned i = 0; i < MIN(processes->len, MOST_PROCESSES) && !view_is_filtered(findings->view); i++)
        if (find(findings, processes->pdata[i]))
            return;
}

static bool is_leak_large(const struct findings *findings) {
    return total_of(findings, METRIC_LEAK_BYTES) >= MAX(total_of(findings, METRIC_PEAK_BYTES) / 100, LEAST_BYTES);
}

void findings_add_memory_faults(struct findings *findings) {
    if (is_leak_large(findings))
        find_leak(findings);
    find_in_largest(findings, findings_add_growth);
    find_in_largest(findings, findings_add_fragmentation);
    find_retention(findings);
}

void findings_add_memory_costs(struct findings *findings) {
    int64_t peak_bytes = total_of(findings, METRIC_PEAK_BYTES);
    if (!is_leak_large(findings))
        find_leak(findings);
    bool has_regrowth = find_regrowth(findings, 4 * MIN(MAX(peak_bytes, LEAST_BYTES), INT64_MAX / 4));
    find_mappings(findings);
    findings_add_peak(findings, LEAST_BYTES);
    find_other_holders(findings);
    if (!has_regrowth)
        find_regrowth(findings, 0);
    find_churn(findings);
}
