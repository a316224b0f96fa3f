#include "analyzer/model/warnings.h"
#include "analyzer/render/formats.h"

json_t *render_json_report(struct view *view) {
    json_t *totals = json_object(), *list = json_array();
    for (int i = 0; i < METRICS; i++)
        if (metric_recorded(&metrics[i], view->profile))
            json_object_set_new(totals, metrics[i].name, json_integer(view_total(view, &metrics[i])));
    g_autoptr(GPtrArray) warnings = warnings_collect(view, view->options.metric);
    for (unsigned i = 0; i < warnings->len; i++)
        json_array_append_new(list, json_string(warnings->pdata[i]));
    return json_pack("{so so}", "totals", totals, "warnings", list);
}

bool render_json(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(json_t) report = render_json_report(view);
    json_dumpf(report, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    fputc('\n', out);
    return true;
}
