#include "analyzer/render/formats.h"

bool render_text(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    for (int i = 0; i < METRICS; i++)
        if (metric_recorded(&metrics[i], view->profile))
            fprintf(out, "%-24s%s\n", metrics[i].title,
                    quantity_format(metrics[i].unit, view_total(view, &metrics[i])).text);
    return true;
}
