/* Stacks, sites and histograms, as --json shows them. */
#include "analyzer/render/json/parts.h"

#include "analyzer/base/progress.h"
#include "analyzer/figures/distribution.h"

enum { USUAL_SITES = 10 };

json_t *json_part_functions(struct view *view, const struct process *process, int32_t stack) {
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (const struct call *call = view_call(view, process, stack); call; call = call->caller)
        g_ptr_array_add(labels, (void *)view_label(view, call->location));
    json_t *list = json_array();
    for (unsigned i = labels->len; i-- > 0;)
        json_array_append_new(list, json_string(labels->pdata[i]));
    return list;
}

static void add_distribution(struct view *view, const struct site *site, enum distribution kind, const char *key,
                             json_t *object) {
    struct histogram histogram = distribution_of_site(view, site, kind);
    if (histogram.count)
        json_object_set_new(object, key, json_part_histogram(&histogram));
    histogram_deinit(&histogram);
}

static json_t *describe_site(struct view *view, const struct site *site, const struct metric *metric) {
    const struct location *location = site->location;
    const struct sample *heaviest = site_heaviest(site);
    json_t *object =
        json_pack("{ss ss? so ss? sI ss so}", "function", view_function_label(view, location->function), "file",
                  location->file, "line", location->line ? json_integer(location->line) : json_null(), "module",
                  location->module ? location->module->name : NULL, "value", (json_int_t)site->value, "thread",
                  view_thread_label(view, heaviest->thread), "stack",
                  json_part_functions(view, heaviest->thread->process, heaviest->stack));
    json_object_set_new(object, "role", json_string(view_thread_role(view, heaviest->thread)));
    json_object_set_new(object, "place", json_string(site->place));
    const struct location *inner = view_callees(view, heaviest->thread->process, heaviest->stack).last;
    if (inner)
        json_object_set_new(object, "inner",
                            json_pack("{ss ss? ss?}", "function", view_function_label(view, inner->function), "file",
                                      inner->file, "module", inner->module ? inner->module->name : NULL));
    if (metric->count.noun)
        json_part_set_integer(object, "count", site_count(site, metric));
    if (metric->at_root) {
        json_part_set_integer(object, "direct_bytes", sites_direct_bytes(site->samples));
        json_part_set_integer(object, "indirect_bytes", site->value - sites_direct_bytes(site->samples));
    }
    if (metric == &metrics[METRIC_ALLOC_BYTES] || metric == &metrics[METRIC_ALLOC_COUNT]) {
        add_distribution(view, site, DISTRIBUTION_ALLOC_SIZE, "sizes", object);
        add_distribution(view, site, DISTRIBUTION_ALLOC_LIFETIME, "lifetimes", object);
    }
    if (site->kind != KIND_OTHER)
        json_object_set_new(object, "kind", json_string(kinds[site->kind].name));
    return object;
}

json_t *json_part_sites(struct view *view, const GArray *samples, const struct metric *metric) {
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    return json_part_ranked_sites(view, sites, metric);
}

json_t *json_part_ranked_sites(struct view *view, const GPtrArray *sites, const struct metric *metric) {
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(sites->len, (unsigned)(view->options.top ?: USUAL_SITES)); i++) {
        json_t *site = describe_site(view, sites->pdata[i], metric);
        g_autoptr(GPtrArray) wakers = metric == &metrics[METRIC_BLOCKED] ? site_wakers(view, sites->pdata[i]) : NULL;
        if (wakers && wakers->len)
            json_object_set_new(site, "waker", describe_site(view, wakers->pdata[0], &metrics[METRIC_WAKE_BLAME]));
        json_array_append_new(list, site);
    }
    return list;
}

json_t *json_part_histogram(const struct histogram *histogram) {
    json_t *buckets = json_array();
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        const struct bucket *bucket = &histogram->buckets[i];
        json_array_append_new(buckets,
                              json_pack("[III]", (json_int_t)bucket->low,
                                        (json_int_t)histogram_bucket_high(bucket->low), (json_int_t)bucket->count));
    }
    json_t *object = json_object();
    json_part_set_integer(object, "count", histogram->count);
    json_part_set_integer(object, "sum", histogram->sum);
    json_part_set_integer(object, "mean", histogram_mean(histogram));
    json_part_set_integer(object, "p50", histogram_percentile(histogram, 50));
    json_part_set_integer(object, "p95", histogram_percentile(histogram, 95));
    json_part_set_integer(object, "p99", histogram_percentile(histogram, 99));
    json_part_set_integer(object, "max", histogram->max);
    json_object_set_new(object, "buckets", buckets);
    return object;
}

json_t *json_part_strings(const GPtrArray *strings) {
    json_t *list = json_array();
    for (unsigned i = 0; i < strings->len; i++)
        json_array_append_new(list, json_string(strings->pdata[i]));
    return list;
}

void json_part_dump(const json_t *value, size_t flags, FILE *out) {
    g_autofree char *dump = json_dumps(value, flags | JSON_ENSURE_ASCII);
    g_autoptr(GString) text = g_string_new(dump);
    g_string_replace(text, "\x7f", "\\u007f", 0); /* the one control character that jansson leaves */
    fputs(text->str, out);
}

void json_part_print(const json_t *report, FILE *out) {
    progress_clear();
    json_part_dump(report, JSON_INDENT(2), out);
    fputc('\n', out);
}
