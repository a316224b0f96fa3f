#include "analyzer/check/own_peak.h"

#include "analyzer/check/scope.h"
#include "analyzer/figures/samples.h"
#include "analyzer/profile/timeline.h"
#include "common/journal_code.h"

enum { JOINT_PEAK_PER_MOVE = 256, LEAST_MOVE_BYTES = 1 << 10 }; /* as in preload/memory/timeline.c */

/* What a limit covers of one process. */
struct part {
    struct view *view;
    const struct process *process;
    const struct metric *metric;
    bool has_mappings;
    uint8_t *stack_flags; /* enum scope_flag */
    bool *threads;        /* by index plus one */
};

static void part_init(struct part *part, struct view *view, const struct process *process, const struct limit *limit) {
    *part = (struct part){view,
                          process,
                          limit->metric,
                          limit->metric == &metrics[METRIC_PEAK_TOTAL_BYTES],
                          scope_stack_flags(&limit->scope, view, process),
                          g_new0(bool, process->thread_count + 1)};
    for (int32_t stack = 0; (size_t)stack < process->stack_count; stack++)
        part->stack_flags[stack] *= view_keeps_stack(view, process, stack);
    for (int32_t index = NONE; index < (int32_t)process->thread_count; index++) {
        const struct thread *thread = process_thread(process, index);
        part->threads[index + 1] = view_keeps_thread(view, thread) && scope_keeps_thread(&limit->scope, thread);
    }
}

static void part_deinit(struct part *part) {
    g_free(part->stack_flags);
    g_free(part->threads);
}

typedef struct part Part;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Part, part_deinit)

/* 0 if that memory is surely outside the part. */
static uint8_t flags_of(const struct part *part, int32_t thread, int32_t stack) {
    return part->threads[thread + 1] ? part->stack_flags[stack] : 0;
}

static void add_sample(struct figure *figure, const struct sample *sample) {
    g_array_append_vals(figure->samples, sample, 1);
    figure->low = figure->value = quantity_add(figure->value, sample->value);
}

static void add_samples(struct figure *figure, const struct part *part, const struct metric *metric) {
    g_autoptr(GArray) samples = samples_of_process(part->view, part->process, metric);
    SAMPLES_EACH (samples, sample)
        if (flags_of(part, thread_index(sample->thread), sample->stack) & SCOPE_INSIDE)
            add_sample(figure, sample);
}

/* Each is a moment at which the part is known to have held that much. Frees `other`. */
static void keep_surer(struct figure *kept, struct figure *other) {
    struct figure loser = other->low >= kept->low ? *kept : *other;
    *kept = other->low >= kept->low ? *other : *kept;
    figure_deinit(&loser);
}

/* A row's largest block is no smaller than its mean. */
static struct figure largest_block(const struct part *part) {
    struct sample largest = {0};
    ROWS_EACH (part->process, TABLE_HEAP, row) {
        int64_t bytes = row->heap.alloc_bytes / MAX(row->heap.alloc_count, 1);
        if (bytes > largest.value && flags_of(part, row->thread, row->stack) & SCOPE_INSIDE)
            largest = (struct sample){process_thread(part->process, row->thread), row, row->stack, bytes};
    }
    struct figure figure = figure_create();
    if (largest.value)
        add_sample(&figure, &largest);
    return figure;
}

/* The most of what it held at the whole peak, at the end, and in one block. */
static struct figure lower_bound(const struct part *part) {
    struct figure surest = largest_block(part), at_end = figure_create(), at_peak = figure_create();
    add_samples(&at_end, part, &metrics[METRIC_LIVE_BYTES]);
    if (part->has_mappings)
        add_samples(&at_end, part, &metrics[METRIC_MAPPED_BYTES]);
    keep_surer(&surest, &at_end);
    add_samples(&at_peak, part, part->metric);
    at_peak.low = MAX(at_peak.value - part->process->peak_error_bytes, 0);
    keep_surer(&surest, &at_peak);
    return surest;
}

/* All that it ever mapped. Older profiles do not say. */
static int64_t ever_mapped_bytes(const struct part *part) {
    int64_t bytes = 0;
    ROWS_EACH (part->process, TABLE_MAPPINGS, row)
        if (part->has_mappings && flags_of(part, row->thread, row->stack))
            bytes = quantity_add(bytes, row->mappings.map_bytes ?: INT64_MAX);
    return bytes;
}

static int64_t ever_taken_bytes(const struct part *part) {
    int64_t bytes = ever_mapped_bytes(part);
    ROWS_EACH (part->process, TABLE_HEAP, row)
        bytes = quantity_add(bytes, flags_of(part, row->thread, row->stack) ? row->heap.alloc_bytes : 0);
    return bytes;
}

/* A temporary block is freed before its thread allocates again, so each thread has at most one at a time. */
static int64_t most_by_lifetimes_bytes(const struct part *part) {
    const struct process *process = part->process;
    g_autofree int64_t *temporary_bytes = g_new0(int64_t, process->thread_count + 1);
    int64_t bytes = ever_mapped_bytes(part);
    ROWS_EACH (process, TABLE_HEAP, row) {
        if (!flags_of(part, row->thread, row->stack))
            continue;
        const struct histogram *sizes = &process_thread(process, row->thread)->histograms[DISTRIBUTION_ALLOC_SIZE];
        int64_t block_bytes = MIN(sizes->max ?: INT64_MAX, row->heap.alloc_bytes);
        int64_t lasting_count = MAX(row->heap.alloc_count - row->heap.temp_count, 0);
        int64_t lasting_bytes = (int64_t)MIN((__int128)lasting_count * block_bytes, row->heap.alloc_bytes);
        int64_t *most_bytes = &temporary_bytes[row->thread + 1];
        *most_bytes = MAX(*most_bytes, MIN(block_bytes, row->heap.alloc_bytes - lasting_bytes));
        bytes = quantity_add(bytes, lasting_bytes);
    }
    for (size_t i = 0; i <= process->thread_count; i++)
        bytes = quantity_add(bytes, temporary_bytes[i]);
    return bytes;
}

static int64_t whole_peak_bytes(const struct process *process, bool has_mappings) {
    int64_t bytes = has_mappings ? process->peaks.joint_bytes : timeline_heap_peak_bytes(process);
    bool may_be_low = has_mappings && process->tables[TABLE_MAPPINGS].count;
    return quantity_add(quantity_add(bytes, process->peak_error_bytes),
                        may_be_low ? MAX(bytes / JOINT_PEAK_PER_MOVE, LEAST_MOVE_BYTES) : 0);
}

/* The part of a stack in the replay of a journal. It is saved when it first changes after a new peak. */
struct level {
    int64_t bytes, at_peak_bytes, for_peak_bytes;
};

struct replay {
    struct level *levels;           /* by stack */
    int64_t bytes, peak_bytes;      /* of what is surely in the part */
    int64_t most_bytes, high_bytes; /* the same, with what may be in it */
    int64_t taken_bytes;            /* of that too */
};

static void replay_change(struct replay *replay, const struct part *part, union journal_change change) {
    const struct process *process = part->process;
    if (change.thread >= process->thread_count || change.stack >= process->unknown_stack ||
        (change.is_mapped && !part->has_mappings))
        return;
    uint8_t flags = flags_of(part, (int32_t)change.thread, (int32_t)change.stack);
    if (!flags)
        return;
    int64_t bytes = change.is_release ? -journal_change_bytes(change) : journal_change_bytes(change);
    replay->taken_bytes = quantity_add(replay->taken_bytes, MAX(bytes, 0));
    replay->most_bytes = quantity_add(replay->most_bytes, bytes);
    replay->high_bytes = MAX(replay->high_bytes, replay->most_bytes);
    if (!(flags & SCOPE_INSIDE))
        return;
    struct level *level = &replay->levels[change.stack];
    if (level->for_peak_bytes != replay->peak_bytes)
        *level = (struct level){level->bytes, level->bytes, replay->peak_bytes};
    level->bytes = quantity_add(level->bytes, bytes);
    replay->bytes = quantity_add(replay->bytes, bytes);
    replay->peak_bytes = MAX(replay->peak_bytes, replay->bytes);
}

static void replay_file(struct replay *replay, const struct part *part, const char *folder) {
    g_autofree char *name = g_path_get_basename(part->process->id), *path = g_build_filename(folder, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    const uint16_t *cursor = file ? (const void *)g_mapped_file_get_contents(file) : NULL;
    if (!cursor)
        return;
    const uint16_t *end = cursor + g_mapped_file_get_length(file) / sizeof(*cursor);
    g_autofree struct journal_coder *coder = g_new0(struct journal_coder, 1);
    for (union journal_change change; journal_decode(coder, &cursor, end, &change);)
        replay_change(replay, part, change);
}

/* What the profile counted and the journal lacks came after the journal's end, and may all have been live at once. */
static struct figure replay_journal(const struct part *part, const char *folder) {
    const struct process *process = part->process;
    g_autofree struct level *levels = g_new0(struct level, process->stack_count);
    struct replay replay = {.levels = levels};
    replay_file(&replay, part, folder);
    struct figure figure = figure_create();
    for (int32_t stack = 0; (size_t)stack < process->stack_count; stack++) {
        const struct level *level = &levels[stack];
        int64_t bytes = level->for_peak_bytes == replay.peak_bytes ? level->at_peak_bytes : level->bytes;
        if (bytes > 0)
            add_sample(&figure, &(struct sample){&process->nobody, NULL, stack, bytes});
    }
    int64_t missing_bytes = MAX(ever_taken_bytes(part) - replay.taken_bytes, 0);
    figure.high = MAX(replay.high_bytes, quantity_add(replay.most_bytes, missing_bytes));
    figure.error_cause = missing_bytes ? "a process could not list all its allocations" : "some stacks were cut short";
    return figure;
}

static struct figure measure_process(struct view *view, const struct process *process, const struct limit *limit,
                                     const char *journal_folder) {
    g_auto(Part) part = {0};
    part_init(&part, view, process, limit);
    struct figure figure = lower_bound(&part);
    int64_t high = MIN(whole_peak_bytes(process, part.has_mappings), ever_taken_bytes(&part));
    high = process->settings.sample_bytes ? high : MIN(high, most_by_lifetimes_bytes(&part));
    const char *cause = "only `check -- COMMAND` measures the peak of a function or a thread";
    if (journal_folder) {
        struct figure replayed = replay_journal(&part, journal_folder);
        high = MIN(high, replayed.high);
        cause = replayed.error_cause;
        keep_surer(&figure, &replayed);
    }
    figure.high = MAX(high, figure.low);
    figure.value = MIN(figure.value, figure.high);
    figure.error_cause = figure.low < figure.high ? cause : NULL;
    figure_allow_for_sampling(&figure, process->settings.sample_bytes);
    return figure;
}

bool own_peak_is_limited(const struct limit *limit, const struct view_options *options) {
    return (limit->metric == &metrics[METRIC_PEAK_BYTES] || limit->metric == &metrics[METRIC_PEAK_TOTAL_BYTES]) &&
           (limit->scope.function || limit->scope.thread || view_options_filter(options));
}

struct figure own_peak_measure(struct view *view, const GPtrArray *processes, const struct limit *limit,
                               const char *journal_folder) {
    struct figure largest = figure_create();
    POINTERS_EACH (const struct process, processes, process) {
        struct figure own = measure_process(view, process, limit, journal_folder);
        figure_keep_larger(&largest, &own);
    }
    return largest;
}
