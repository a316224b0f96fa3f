/* Blocks and mappings that nothing points to. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/rules.h"

struct named_cycle findings_name_cycle(const struct leak_cycle *cycle) {
    struct named_cycle named = {cycle->count, cycle->bytes, .site_count = cycle->sites->len};
    for (unsigned i = 0; i < MIN(named.site_count, FINDING_CYCLE); i++)
        named.sites[i] = ((const struct site *)cycle->sites->pdata[i])->location;
    return named;
}

void findings_add_leak(struct view *view, GArray *list) {
    const struct metric *metric = &metrics[METRIC_LEAK_ROOT_BYTES];
    g_autoptr(GArray) samples = samples_of_view(view, metric);
    int64_t bytes = 0, count = 0, direct_bytes = sites_direct_bytes(samples);
    SAMPLES_EACH (samples, sample) {
        bytes += sample->value;
        count += sample->row->leaks.count;
    }
    if (!bytes)
        return;
    struct finding finding = {FINDING_LEAK, direct_bytes < bytes ? metric : &metrics[METRIC_LEAK_BYTES],
                              .leak = {bytes, direct_bytes, .blocks = count}};
    finding.leak.top = finding_blame_top_site(&finding, view);
    g_autoptr(GPtrArray) cycles = lost_cycles(view, samples);
    const struct leak_cycle *largest = cycles->len ? cycles->pdata[0] : NULL;
    if (largest && largest->bytes >= PERCENT_OF(bytes, LEAK_CYCLE_LEAST_PERCENT))
        finding.leak.cycle = findings_name_cycle(largest);
    g_array_append_val(list, finding);
}

bool findings_of_lost_mappings(struct view *view, struct finding *finding) {
    g_autoptr(GPtrArray) sites = lost_mappings(view);
    if (!sites->len)
        return false;
    *finding =
        (struct finding){FINDING_LOST_MAPPING, &metrics[METRIC_MAPPED_BYTES], .lost_mapping.bytes = sites_total(sites)};
    struct lost_mapping_finding *lost = &finding->lost_mapping;
    POINTERS_EACH (const struct site, sites, site) {
        finding_add_processes(finding, site->samples);
        lost->count += site_count(site, &lost_mappings_metric);
        if (lost->site_count < FINDING_SITES)
            lost->sites[lost->site_count] = (struct site_share){site->location, NULL, site->value, lost->bytes};
        lost->site_count++;
    }
    finding_blame_site(finding, view, sites->pdata[0]);
    return true;
}
