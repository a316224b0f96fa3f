/* --histogram: rows by powers of two, with bars. */
#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/figures/distribution.h"
#include "analyzer/render/formats.h"

#include <inttypes.h>

enum { BAR_WIDTH = 40, MAX_ROWS = 64 };

struct scale {
    const char *name;
    int64_t divisor;
};

/* The unit of the rows is the largest that leaves nearly all values above the first row. */
static struct scale choose_scale(const struct histogram *histogram, enum unit unit) {
    if (unit == UNIT_BYTES)
        return (struct scale){"bytes", 1};
    return histogram_percentile(histogram, 10) >= 2000 ? (struct scale){"usecs", 1000} : (struct scale){"nsecs", 1};
}

static int row_of(int64_t value) {
    return 63 - __builtin_clzll((uint64_t)value | 1);
}

/* In microseconds a row's edge can fall inside a bucket, which is then shared out in proportion. */
static void add_bucket(const struct histogram *histogram, struct bucket bucket, int64_t divisor, int64_t *counts) {
    int64_t high = MAX(MIN(histogram_bucket_high(bucket.low), histogram->max), bucket.low);
    int first = row_of(bucket.low / divisor), last = row_of(high / divisor);
    int64_t above = 0;
    if (last > first)
        above = quantity_scale(bucket.count, high - (divisor << last) + 1, high - bucket.low + 1);
    counts[first] = quantity_add(counts[first], bucket.count - above);
    counts[last] = quantity_add(counts[last], above);
}

static void print_rows(const struct histogram *histogram, struct scale scale, FILE *out) {
    int64_t counts[MAX_ROWS] = {0}, most = 0;
    for (size_t i = 0; i < histogram->bucket_count; i++)
        add_bucket(histogram, histogram->buckets[i], scale.divisor, counts);
    int first = MAX_ROWS, last = 0;
    for (int row = 0; row < MAX_ROWS; row++) {
        most = MAX(most, counts[row]);
        first = counts[row] ? MIN(first, row) : first;
        last = counts[row] ? row : last;
    }
    fprintf(out, "%10s%14s : %-10s distribution\n", scale.name, "", "count");
    for (int row = first; row <= last; row++) {
        g_autofree char *bar = g_strnfill((size_t)quantity_scale(BAR_WIDTH, counts[row], most), '*');
        fprintf(out, "%10" PRIu64 " -> %-10" PRIu64 " : %-9" PRId64 " |%-*s|\n", row ? UINT64_C(1) << row : 0,
                (UINT64_C(2) << row) - 1, counts[row], BAR_WIDTH, bar);
    }
}

static void print_histogram(const struct histogram *histogram, enum unit unit, FILE *out) {
    print_rows(histogram, choose_scale(histogram, unit), out);
    fprintf(out, "\ncount %s, mean %s", COUNT_TEXT(histogram->count),
            quantity_format(unit, histogram_mean(histogram)).text);
    static const int percents[] = {50, 95, 99};
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++)
        fprintf(out, ", p%d %s", percents[i], quantity_format(unit, histogram_percentile(histogram, percents[i])).text);
    fprintf(out, ", max %s\n", quantity_format(unit, histogram->max).text);
}

static void print_each_thread(struct view *view, const struct distribution_info *info, FILE *out) {
    PROCESSES_EACH (view->profile, process) {
        THREADS_EACH (process, thread) {
            struct histogram histogram = distribution_of_thread(view, thread, view->options.histogram);
            if (histogram.count && view_keeps_thread(view, thread)) {
                fprintf(out, "\nThread %s\n", view_role_label(view, thread));
                print_histogram(&histogram, info->unit, out);
            }
            histogram_deinit(&histogram);
        }
    }
}

static void explain_no_data(const struct view *view, const struct distribution_info *info) {
    bool recorded = false;
    PROCESSES_EACH (view->profile, process)
        recorded |= process_has_event(process, info->event);
    if (recorded)
        error_print("no data for the histogram %s", info->name);
    else
        error_print("no data for the histogram %s: record it with LIBPROF_EVENTS=+%s", info->name, info->event);
}

bool render_histogram_rows(struct view *view, FILE *out, GError **error) {
    const struct distribution_info *info = &distributions[view->options.histogram];
    if ((view->options.focus || view->options.ignore) && !distribution_has_stacks(view, view->options.histogram))
        return error_set(error, "this profile keeps %s by thread, not by stack, so --focus and --ignore cannot apply",
                         info->name);
    struct histogram histogram = distribution_of_view(view, view->options.histogram);
    progress_clear();
    if (histogram.count) {
        fprintf(out, "%s: %s\n", info->name, info->description);
        if (view->options.per_thread) {
            print_each_thread(view, info, out);
        } else {
            fputc('\n', out);
            print_histogram(&histogram, info->unit, out);
        }
    } else {
        explain_no_data(view, info);
    }
    histogram_deinit(&histogram);
    return true;
}
