/* The formats of `diff`. A new one is a row of the table in diff_formats.c, a line here and a file. */
#pragma once

#include "analyzer/diff/diff.h"
#include "analyzer/render/formats.h"

/* Need not check its writes to `out`. */
typedef bool diff_renderer(const struct diff *diff, FILE *out, GError **error);

struct diff_format {
    const char *name, *help;
    diff_renderer *render;
    unsigned flags; /* enum format_flag */
};

/* The first is the text report. Ends in a row of zeros. */
extern const struct diff_format diff_formats[];

diff_renderer diff_render_text;
diff_renderer diff_render_json;
diff_renderer diff_render_folded;
diff_renderer diff_render_html;
diff_renderer diff_render_svg;

/* What --json prints (docs/ci.md), for a renderer that embeds it. */
json_t *diff_json_report(const struct diff *diff);
