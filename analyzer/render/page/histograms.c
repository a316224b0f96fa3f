#include "analyzer/render/page/data.h"

#include "analyzer/figures/distribution.h"
#include "analyzer/render/json/parts.h"
#include "analyzer/render/numbering.h"

/* Takes the histogram. */
static json_t *histogram_data(const char *thread, struct histogram *histogram) {
    json_t *data = json_part_histogram(histogram);
    json_object_set_new(data, "thread", json_string(thread));
    histogram_deinit(histogram);
    return data;
}

/* Threads with one label share a histogram, as they share a flame graph. */
static json_t *histograms_by_thread(struct view *view, enum distribution kind) {
    g_autoptr(Numbering) labels = numbering_create();
    g_autoptr(GArray) merged = g_array_new(false, true, sizeof(struct histogram));
    PROCESSES_EACH (view->profile, process) {
        THREADS_EACH (process, thread) {
            if (!view_keeps_thread(view, thread) || !thread->histograms[kind].count)
                continue;
            guint number = numbering_add(labels, view_role_label(view, thread), NULL, NULL);
            histogram_merge(numbering_slot(merged, number), &thread->histograms[kind]);
        }
    }
    json_t *list = json_array();
    for (guint i = 0; i < merged->len; i++)
        json_array_append_new(list, histogram_data(numbering_at(labels, i)->first, numbering_slot(merged, i)));
    return list;
}

json_t *html_histograms(struct view *view) {
    json_t *list = json_array();
    for (enum distribution kind = 0; kind < DISTRIBUTIONS; kind++) {
        const struct distribution_info *info = &distributions[kind];
        struct histogram all = distribution_of_view(view, kind);
        json_array_append_new(list,
                              json_pack("{ss ss ss ss so so}", "name", info->name, "description", info->description,
                                        "event", info->event, "unit", html_unit(info->unit), "all",
                                        histogram_data("", &all), "threads", histograms_by_thread(view, kind)));
    }
    return list;
}
