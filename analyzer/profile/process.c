/* A process's life. What no cut changes is shared by its copies. */
#include "analyzer/base/words.h"
#include "analyzer/profile/build.h"

#define COPY_OF(items, count) g_memdup2(items, (count) * sizeof(*(items)))

static void clear_period(void *period) {
    g_array_unref(((struct period *)period)->rows);
}

static void clear_nest(void *nest) {
    g_array_unref(((struct nest *)nest)->locks);
}

static void clear_census(void *census) {
    for (int kind = 0; kind < SHARE_KINDS; kind++)
        g_array_unref(((struct census *)census)->shares[kind]);
}

static GArray *create_list(size_t item_bytes, GDestroyNotify clear) {
    GArray *list = g_array_new(FALSE, FALSE, (guint)item_bytes);
    g_array_set_clear_func(list, clear);
    return list;
}

struct process *process_create(void) {
    struct process *process = g_new0(struct process, 1);
    process->slices = create_list(sizeof(struct slice), NULL);
    process->periods = create_list(sizeof(struct period), clear_period);
    process->nests = create_list(sizeof(struct nest), clear_nest);
    process->censuses = create_list(sizeof(struct census), clear_census);
    process->retainers = create_list(sizeof(struct retainer), NULL);
    process->page_owners = create_list(sizeof(struct page_run), NULL);
    process->written_pages = create_list(sizeof(struct page_run), NULL);
    process->cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return process;
}

static void copy_buckets(struct histogram *histogram) {
    histogram->buckets = COPY_OF(histogram->buckets, histogram->bucket_count);
}

static void copy_threads(struct process *copy, const struct process *process) {
    copy->nobody.process = copy;
    copy->threads = COPY_OF(process->threads, process->thread_count);
    for (size_t i = 0; i < copy->thread_count; i++) {
        struct thread *thread = &copy->threads[i];
        thread->process = copy;
        thread->holds = COPY_OF(thread->holds, thread->hold_count);
        for (int kind = 0; kind < DISTRIBUTIONS; kind++)
            copy_buckets(&thread->histograms[kind]);
    }
    copy->slices = g_array_copy(process->slices);
    ARRAY_EACH (struct slice, copy->slices, slice)
        slice->thread = process_thread(copy, thread_index(slice->thread));
    copy->counters = COPY_OF(process->counters, process->counter_count);
    for (size_t i = 0; i < copy->counter_count; i++)
        copy->counters[i].thread = process_thread(copy, thread_index(copy->counters[i].thread));
}

struct process *process_copy(const struct process *process) {
    struct process *copy = COPY_OF(process, 1);
    copy_threads(copy, process);
    copy->locks = COPY_OF(process->locks, process->lock_count);
    for (size_t i = 0; i < copy->lock_count; i++) {
        copy_buckets(&copy->locks[i].wait);
        copy_buckets(&copy->locks[i].hold);
    }
    for (int table = 0; table < TABLES; table++)
        copy->tables[table].rows = COPY_OF(process->tables[table].rows, process->tables[table].count);
    copy->points = COPY_OF(process->points, process->point_count);
    for (size_t i = 0; i < copy->point_count; i++)
        g_array_ref(copy->points[i].shares);
    if (copy->peaks.joint.shares)
        g_array_ref(copy->peaks.joint.shares);
    copy->frames = COPY_OF(process->frames, process->frame_count);
    copy->stacks = COPY_OF(process->stacks, process->stack_count);
    copy->is_copy = true;
    return copy;
}

static void destroy_shared(struct process *process) {
    g_array_unref(process->periods);
    g_array_unref(process->nests);
    g_array_unref(process->censuses);
    g_array_unref(process->retainers);
    g_array_unref(process->page_owners);
    g_array_unref(process->written_pages);
    g_ptr_array_unref(process->cycles);
    g_clear_pointer(&process->tree.steps, g_array_unref);
    g_clear_pointer(&process->tree.members, g_array_unref);
    g_free(process->settings.events);
    g_free(process->losses);
    g_free(process->unprofiled);
    g_clear_pointer(&process->unfolded, g_hash_table_unref);
    g_free(process->modules);
    g_free(process->folder);
    g_free(process->name_cache);
    json_decref(process->source);
    free(process->source_text);
}

void process_destroy(struct process *process) {
    for (size_t i = 0; i < process->thread_count; i++) {
        g_free(process->threads[i].holds);
        for (int kind = 0; kind < DISTRIBUTIONS; kind++)
            histogram_deinit(&process->threads[i].histograms[kind]);
    }
    for (size_t i = 0; i < process->lock_count; i++) {
        histogram_deinit(&process->locks[i].wait);
        histogram_deinit(&process->locks[i].hold);
    }
    for (int table = 0; table < TABLES; table++)
        g_free(process->tables[table].rows);
    for (size_t i = 0; i < process->point_count; i++)
        g_array_unref(process->points[i].shares);
    g_free(process->points);
    g_clear_pointer(&process->peaks.joint.shares, g_array_unref);
    g_array_unref(process->slices);
    g_free(process->frames);
    g_free(process->stacks);
    g_free(process->threads);
    g_free(process->locks);
    g_free(process->counters);
    if (!process->is_copy)
        destroy_shared(process);
    g_free(process);
}

int32_t process_add_marker(struct process *process, const char *marker) {
    process->frames = g_renew(struct frame, process->frames, process->frame_count + 1);
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + 1);
    process->frames[process->frame_count] = (struct frame){.label = words_intern_exact(marker)};
    process->stacks[process->stack_count] = (struct stack){NONE, (int32_t)process->frame_count++};
    return (int32_t)process->stack_count++;
}

void process_set_rows(struct process *process, enum table table, GArray *rows) {
    g_free(process->tables[table].rows);
    process->tables[table].count = rows->len;
    process->tables[table].rows = (struct row *)(void *)g_array_free(rows, FALSE);
}

GArray *process_copy_rows(const struct process *process, enum table table) {
    const struct rows *rows = &process->tables[table];
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(struct row)), rows->rows, (guint)rows->count);
}
