#include "analyzer/render/diff_formats.h"

const struct diff_format diff_formats[] = {
    {"text", "What grew and shrank (the default)", diff_render_text, FORMAT_HAS_WARNINGS},
    {"json", "The same, for scripts", diff_render_json, FORMAT_HAS_WARNINGS},
    {"folded", "Stacks with two values, for flamegraph.pl", diff_render_folded, FORMAT_ONE_METRIC},
    {"html", "One page with flame graphs and tables of what changed", diff_render_html, FORMAT_HAS_WARNINGS},
    {"svg", "A flame graph: growth in red, shrinkage in blue", diff_render_svg, FORMAT_ONE_METRIC},
    {0},
};
