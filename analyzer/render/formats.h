/* The output formats. A new one is a row of the table in formats.c, a line here and a file. */
#pragma once

#include "analyzer/view/view.h"

#include <stdio.h>

/* Need not check its writes to `out`. */
typedef bool format_renderer(struct view *view, FILE *out, GError **error);

enum format_flag {
    FORMAT_BINARY = 1,      /* never goes to a terminal */
    FORMAT_ONE_METRIC = 2,  /* shows view->metric alone, so stderr says when that has no data */
    FORMAT_HAS_WARNINGS = 4 /* shows the warnings itself; for the others they go to stderr */
};

struct format {
    const char *name; /* of its option */
    const char *help;
    format_renderer *render;
    unsigned flags;
    const char *argument; /* what the option takes, or NULL */
};

/* The first is the text report. Ends in a row of zeros. */
extern const struct format formats[];

format_renderer render_text;
format_renderer render_folded;
format_renderer render_json;
format_renderer render_html;
format_renderer render_svg;
format_renderer render_pprof;
format_renderer render_speedscope;
format_renderer render_callgrind;
format_renderer render_trace;
format_renderer render_counter_tables;
format_renderer render_histogram_rows;

/* What --json prints (docs/analyzer.md), for a renderer that embeds it. */
json_t *render_json_report(struct view *view);
