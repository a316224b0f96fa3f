/* speedscope's file format: one sampled profile per thread, the largest first. */
#include "analyzer/figures/samples.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/numbering.h"

struct speedscope {
    struct view *view;
    FILE *out;
    struct numbering *frames;
    json_t *frame_list;
    GArray *frame_of_location; /* the frame's number plus one, by the location's id */
};

static guint frame_number(struct speedscope *file, const struct location *location) {
    guint *known = numbering_slot(file->frame_of_location, location->id);
    if (*known)
        return *known - 1;
    const char *label = view_label(file->view, location);
    bool is_new;
    *known = numbering_add(file->frames, label, location->file, &is_new) + 1;
    if (is_new) {
        json_t *line = file->view->options.lines && location->line ? json_integer(location->line) : NULL;
        json_array_append_new(file->frame_list,
                              json_pack("{ss ss* so*}", "name", label, "file", location->file, "line", line));
    }
    return *known - 1;
}

/* Stacks are printed rather than built as JSON values: they can hold millions of numbers. */
static void print_stack(struct speedscope *file, const struct call *call) {
    g_autofree guint *frames = g_new(guint, call->depth);
    guint count = 0;
    for (; call; call = call->caller)
        frames[count++] = frame_number(file, call->location);
    for (guint i = 0; i < count; i++)
        fprintf(file->out, "%c%u", i ? ',' : '[', frames[file->view->options.reverse ? i : count - 1 - i]);
    fputc(']', file->out);
}

static void print_value(struct speedscope *file, const char *before, json_t *value) {
    fputs(before, file->out);
    json_dumpf(value, file->out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static void print_profile(struct speedscope *file, const char *name, const GArray *samples) {
    static const char *const units[] = {[UNIT_BYTES] = "bytes", [UNIT_COUNT] = "none", [UNIT_NS] = "nanoseconds"};
    json_t *weights = json_array();
    int64_t total = 0;
    print_value(file, "{\"type\":\"sampled\",\"name\":", json_string(name));
    fputs(",\"samples\":[", file->out);
    SAMPLES_EACH (samples, sample) {
        fputs(json_array_size(weights) ? "," : "", file->out);
        print_stack(file, view_sample_call(file->view, sample));
        json_array_append_new(weights, json_integer(sample->value));
        total += sample->value;
    }
    print_value(file, "],\"weights\":", weights);
    print_value(file, ",\"unit\":", json_string(units[file->view->metric->unit]));
    print_value(file, ",\"startValue\":0,\"endValue\":", json_integer(total));
    fputc('}', file->out);
}

struct thread_samples {
    const char *label;
    GArray *samples;
    int64_t total;
};

static int largest_first(const void *left, const void *right) {
    const struct thread_samples *a = left, *b = right;
    return quantity_descending(a->total, b->total);
}

static GArray *split_by_thread(struct view *view) {
    g_autoptr(GArray) samples = samples_of_view(view, view->metric);
    g_autoptr(Numbering) labels = numbering_create();
    GArray *threads = g_array_new(false, true, sizeof(struct thread_samples));
    SAMPLES_EACH (samples, sample) {
        const char *label = view_role_label(view, sample->thread);
        struct thread_samples *thread = numbering_slot(threads, numbering_add(labels, label, NULL, NULL));
        if (!thread->samples)
            *thread = (struct thread_samples){label, g_array_new(false, false, sizeof *sample), 0};
        g_array_append_vals(thread->samples, sample, 1);
        thread->total += sample->value;
    }
    g_array_sort(threads, largest_first);
    return threads;
}

bool render_speedscope(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(Numbering) frames = numbering_create();
    g_autoptr(GArray) frame_of_location = g_array_new(false, true, sizeof(guint));
    g_autoptr(GArray) threads = split_by_thread(view);
    struct speedscope file = {view, out, frames, json_array(), frame_of_location};

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"libprof@" LIBPROF_VERSION "\"",
          out);
    print_value(&file, ",\"name\":", json_string(view->metric->name));
    fputs(",\"profiles\":[", out);
    for (guint i = 0; i < threads->len; i++) {
        struct thread_samples *thread = &g_array_index(threads, struct thread_samples, i);
        fputs(i ? "," : "", out);
        print_profile(&file, thread->label, thread->samples);
        g_array_unref(thread->samples);
    }
    print_value(&file, "],\"shared\":", json_pack("{so}", "frames", file.frame_list));
    fputs("}\n", out);
    return true;
}
