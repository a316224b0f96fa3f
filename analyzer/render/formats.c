#include "analyzer/render/formats.h"

const struct format formats[] = {
    {"text", "A report for people (the default)", render_text, FORMAT_HAS_WARNINGS, NULL},
    {"folded", "Folded stacks, for flamegraph.pl and scripts", render_folded, FORMAT_ONE_METRIC, NULL},
    {"json", "The report, for scripts", render_json, FORMAT_HAS_WARNINGS, NULL},
    {"html", "One page with flame graphs, locks, threads and charts", render_html, FORMAT_HAS_WARNINGS, NULL},
    {"svg", "A flame graph", render_svg, FORMAT_ONE_METRIC, NULL},
    {"pprof", "For go tool pprof, Pyroscope and Parca", render_pprof, FORMAT_BINARY, NULL},
    {"speedscope", "For speedscope", render_speedscope, FORMAT_ONE_METRIC, NULL},
    {"callgrind", "For KCachegrind and callgrind_annotate", render_callgrind, FORMAT_ONE_METRIC, NULL},
    {"trace", "Waits and memory on a timeline, for Perfetto", render_trace, 0, NULL},
    {"counters", "The program's own counters (prof.h), for each thread", render_counter_tables, 0, NULL},
    {"histogram", "A distribution, with percentiles", render_histogram_rows, 0, "KIND"},
    {0},
};
