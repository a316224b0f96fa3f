#include "analyzer/derive/wall.h"

struct split {
    int64_t blocked_ns, sampled_cpu_ns, sampled_off_ns;
    int64_t cpu_ns, runqueue_ns, off_ns, unknown_ns; /* with the first, these make up the lifetime */
};

/* A thread that has been woken waits for a CPU while still in its call, so an unknown part of the kernel's run-queue
 * time is blocked time already. The samples decide how much, within what the figures allow. */
static void divide(struct split *split, const struct thread *thread) {
    int64_t rest_ns = MAX(thread->lifetime_ns - split->blocked_ns, 0);
    split->cpu_ns = split->sampled_cpu_ns;
    split->off_ns = split->sampled_off_ns;
    if (thread->cpu_ns < 0 || thread->runqueue_ns < 0) {
        rest_ns = MAX(rest_ns - split->cpu_ns - split->off_ns, 0);
        split->runqueue_ns = MIN(rest_ns, thread->most_runqueue_ns);
        split->unknown_ns = process_span_ns(thread->process) == thread->process->duration_ns ? rest_ns : 0;
        return;
    }
    split->cpu_ns = MIN(thread->cpu_ns, rest_ns);
    rest_ns -= split->cpu_ns;
    split->off_ns = CLAMP(split->sampled_off_ns, rest_ns - thread->runqueue_ns, rest_ns);
    split->runqueue_ns = rest_ns - split->off_ns;
}

struct additions {
    GArray *rows, *parents;
};

static void add_row(struct additions *additions, int32_t thread, int32_t parent, int64_t time_ns) {
    if (time_ns <= 0)
        return;
    g_array_append_vals(additions->rows,
                        &(struct row){thread, 0, NONE, KIND_OTHER, NONE, NONE, .wall.off_cpu_ns = time_ns}, 1);
    g_array_append_val(additions->parents, parent);
}

/* Adds a stack that ends in the marker for each parent, and returns the first. */
static int32_t add_leaves(struct process *process, const char *marker, const GArray *parents) {
    int32_t alone = process_add_marker(process, marker);
    int32_t frame = process->stacks[alone].frame;
    int32_t first = (int32_t)process->stack_count;
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + parents->len);
    for (unsigned i = 0; i < parents->len; i++)
        process->stacks[process->stack_count++] = (struct stack){g_array_index(parents, int32_t, i), frame};
    return first;
}

static void commit(struct additions *additions, struct process *process, const char *marker) {
    struct rows *wall = &process->tables[TABLE_OFF_CPU];
    int32_t stack = add_leaves(process, marker, additions->parents);
    wall->rows = g_renew(struct row, wall->rows, wall->count + additions->rows->len);
    ARRAY_EACH (struct row, additions->rows, row) {
        row->stack = stack++;
        wall->rows[wall->count++] = *row;
    }
    g_array_set_size(additions->rows, 0);
    g_array_set_size(additions->parents, 0);
}

/* By thread plus one, since a row may have none. */
static struct split *divide_all(const struct process *process) {
    struct split *splits = g_new0(struct split, process->thread_count + 1);
    int64_t most_ns = PROFILE_MAX_TIME_NS / (int64_t)(process->thread_count + 1); /* so that the sums fit */
    ROWS_EACH (process, TABLE_WAITS, row)
        splits[row->thread + 1].blocked_ns += row->waits.blocked_ns;
    ROWS_EACH (process, TABLE_CPU, row)
        splits[row->thread + 1].sampled_cpu_ns += row->cpu.cpu_ns;
    ROWS_EACH (process, TABLE_WALL, row)
        splits[row->thread + 1].sampled_off_ns += row->wall.off_cpu_ns;
    for (int32_t i = NONE; i < (int32_t)process->thread_count; i++) {
        struct thread thread = *process_thread(process, i);
        thread.lifetime_ns = MIN(thread.lifetime_ns, most_ns);
        thread.cpu_ns = i == NONE ? -1 : thread.cpu_ns;
        divide(&splits[i + 1], &thread);
    }
    return splits;
}

void wall_derive(struct process *process) {
    process_set_rows(process, TABLE_CPU_TIME, process_copy_rows(process, TABLE_CPU));
    process_set_rows(process, TABLE_OFF_CPU, process_copy_rows(process, TABLE_WALL));
    if (!process_has_event(process, "wall") || !process_has_every_wait(process))
        return;
    g_autofree struct split *splits = divide_all(process);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_autoptr(GArray) parents = g_array_new(FALSE, FALSE, sizeof(int32_t));
    struct additions additions = {rows, parents};
    /* A thread is preempted where it runs. One that hardly runs waits for a CPU where it wakes. */
    ROWS_EACH (process, TABLE_OFF_CPU, row) {
        const struct split *split = &splits[row->thread + 1];
        if (!split->sampled_cpu_ns)
            add_row(&additions, row->thread, row->stack,
                    quantity_scale(split->runqueue_ns, row->wall.off_cpu_ns, split->sampled_off_ns));
        row->wall.off_cpu_ns = quantity_scale(split->off_ns, row->wall.off_cpu_ns, split->sampled_off_ns);
    }
    ROWS_EACH (process, TABLE_CPU_TIME, row) {
        const struct split *split = &splits[row->thread + 1];
        add_row(&additions, row->thread, row->stack,
                quantity_scale(split->runqueue_ns, row->cpu.cpu_ns, split->sampled_cpu_ns));
        row->cpu.cpu_ns = quantity_scale(split->cpu_ns, row->cpu.cpu_ns, split->sampled_cpu_ns);
    }
    for (int32_t i = 0; i < (int32_t)process->thread_count; i++)
        add_row(&additions, i, NONE,
                splits[i + 1].sampled_cpu_ns || splits[i + 1].sampled_off_ns ? 0 : splits[i + 1].runqueue_ns);
    commit(&additions, process, "[run queue]");
    for (int32_t i = 0; i < (int32_t)process->thread_count; i++) {
        const struct split *split = &splits[i + 1];
        add_row(&additions, i, NONE,
                split->unknown_ns + (split->sampled_cpu_ns ? 0 : split->cpu_ns) +
                    (split->sampled_off_ns ? 0 : split->off_ns));
    }
    commit(&additions, process, NOT_SAMPLED);
}
