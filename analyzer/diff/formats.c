#include "analyzer/diff/formats.h"

const struct diff_format diff_formats[] = {
    {"text", "What grew and shrank (the default)", diff_render_text, FORMAT_HAS_WARNINGS},
    {"json", "The same, for scripts", diff_render_json, FORMAT_HAS_WARNINGS},
    {"folded", "Stacks with two values, for flamegraph.pl", diff_render_folded, FORMAT_ONE_METRIC},
    {0},
};
