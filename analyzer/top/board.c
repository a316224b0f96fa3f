#include "analyzer/top/board.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings.h"
#include "analyzer/wording/wording.h"
#include "common/sys.h"

static const struct {
    enum metric_id metric;
    enum board_amount amount;
    bool to_threads, to_locks, to_sites;
} sources[] = {
    {METRIC_ALLOC_COUNT, AMOUNT_ALLOC_COUNT, .to_threads = true, .to_sites = true},
    {METRIC_ALLOC_BYTES, AMOUNT_ALLOC_BYTES, .to_threads = true, .to_sites = true},
    {METRIC_LIVE_BYTES, AMOUNT_LIVE_BYTES, .to_threads = true, .to_sites = true},
    {METRIC_BLOCKED, AMOUNT_WAIT_NS, .to_threads = true},
    {METRIC_LOCK_WAIT, AMOUNT_WAIT_NS, .to_locks = true},
    {METRIC_LOCK_WAIT_COUNT, AMOUNT_WAIT_COUNT, .to_locks = true},
};

struct builder {
    struct view *view;
    const struct process *process;
    struct board *board;
    struct board_row *by_key[LISTS];
};

static void destroy_row(void *row) {
    g_free(((struct board_row *)row)->state);
    g_free(row);
}

static struct board_row *find_row(const struct builder *builder, enum board_list list, size_t key) {
    struct board_row *row;
    HASH_FIND(hh, builder->by_key[list], &key, sizeof(key), row);
    return row;
}

static struct board_row *add_row(struct builder *builder, enum board_list list, size_t key, const char *name) {
    struct board_row *row = g_new0(struct board_row, 1);
    row->key = key;
    row->name = name;
    g_ptr_array_add(builder->board->lists[list], row);
    HASH_ADD(hh, builder->by_key[list], key, sizeof(key), row);
    return row;
}

static struct board_row *lock_row(struct builder *builder, int32_t lock) {
    return find_row(builder, LIST_LOCKS, (size_t)lock)
               ?: add_row(builder, LIST_LOCKS, (size_t)lock, locks_name(builder->view, builder->process, lock));
}

static struct board_row *site_row(struct builder *builder, int32_t stack) {
    const char *place = view_place(builder->view, view_site(builder->view, builder->process, stack));
    return find_row(builder, LIST_SITES, GPOINTER_TO_SIZE(place))
               ?: add_row(builder, LIST_SITES, GPOINTER_TO_SIZE(place), place);
}

static char *describe_wait(const struct builder *builder, const struct thread *thread) {
    if (thread->waiting.kind == KIND_RUNNING)
        return g_strdup("running");
    const struct process *process = builder->process;
    int32_t stack = thread->waiting.stack == NONE ? process->unknown_stack : thread->waiting.stack;
    GString *text = g_string_new(TIME_TEXT(thread_waiting_ns(thread)));
    if (thread->waiting.lock != NONE)
        g_string_append_printf(text, " for %s", locks_name(builder->view, process, thread->waiting.lock));
    else
        g_string_append_printf(text, " in %s",
                               process_wrapped_call(process, stack) ?: kinds[thread->waiting.kind].name);
    g_string_append_printf(text, " at %s", view_place(builder->view, view_site(builder->view, process, stack)));
    return g_string_free(text, FALSE);
}

static void add_threads(struct builder *builder) {
    for (size_t i = 0; i < builder->process->thread_count; i++) {
        const struct thread *thread = &builder->process->threads[i];
        if (thread->ended || !view_keeps_thread(builder->view, thread))
            continue;
        struct board_row *row = add_row(builder, LIST_THREADS, i, view_thread_role(builder->view, thread));
        row->tid = thread->tid;
        row->state = describe_wait(builder, thread);
        row->mood = thread->waiting.kind == KIND_RUNNING ? MOOD_BUSY
                    : thread->waiting.lock != NONE       ? MOOD_CONTENDED
                                                         : MOOD_PLAIN;
        row->totals[AMOUNT_CPU_NS] = MAX(thread->cpu_ns, 0);
    }
}

static void add_to(struct board_row *row, enum board_amount amount, int64_t value) {
    if (row)
        row->totals[amount] = quantity_add(row->totals[amount], value);
}

static void add_amounts(struct builder *builder) {
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autoptr(GArray) samples = samples_of_view(builder->view, &metrics[sources[i].metric]);
        enum board_amount amount = sources[i].amount;
        SAMPLES_EACH (samples, sample) {
            if (sources[i].to_threads) {
                add_to(&builder->board->whole, amount, sample->value);
                add_to(find_row(builder, LIST_THREADS, (size_t)sample->row->thread), amount, sample->value);
            }
            if (sources[i].to_locks && sample->row->lock != NONE)
                add_to(lock_row(builder, sample->row->lock), amount, sample->value);
            if (sources[i].to_sites)
                add_to(site_row(builder, sample->stack), amount, sample->value);
        }
    }
}

static void describe_lock(struct view *view, const struct process *process, struct board_row *row) {
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    unsigned waiters = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        waiters += thread->waiting.kind != KIND_RUNNING && thread->waiting.lock == (int32_t)row->key;
        for (size_t j = 0; j < thread->hold_count; j++)
            if (thread->holds[j].lock == (int32_t)row->key)
                g_ptr_array_add(holders, (void *)view_thread_role(view, thread));
    }
    g_autofree char *names = holders->len ? words_list(holders, 2) : NULL;
    g_autofree char *held = names ? g_strconcat("held by ", names, NULL) : g_strdup("free");
    row->mood = waiters ? MOOD_CONTENDED : MOOD_PLAIN;
    row->state = waiters ? g_strdup_printf("%s, %u waiting", held, waiters) : g_steal_pointer(&held);
}

static void set_rates(struct board_row *row, const struct board_row *before, int64_t interval_ns) {
    for (int i = 0; i < AMOUNTS; i++) {
        double change = (double)row->totals[i] - (before ? (double)before->totals[i] : 0);
        double rate = change * (double)SECOND_NS / (double)MAX(interval_ns, 1);
        row->rates[i] = (int64_t)CLAMP(rate, i == AMOUNT_LIVE_BYTES ? -1e18 : 0, 1e18);
    }
}

static void add_rates(struct builder *builder, const struct board *before) {
    struct board *board = builder->board;
    int64_t interval_ns = board->duration_ns - (before ? before->duration_ns : 0);
    set_rates(&board->whole, before ? &before->whole : NULL, interval_ns);
    for (int list = 0; list < LISTS; list++) {
        for (unsigned i = 0; i < board->lists[list]->len; i++)
            set_rates(board->lists[list]->pdata[i], NULL, interval_ns);
        for (unsigned i = 0; before && i < before->lists[list]->len; i++) {
            const struct board_row *old = before->lists[list]->pdata[i];
            struct board_row *row = find_row(builder, list, old->key);
            if (row)
                set_rates(row, old, interval_ns);
        }
    }
}

static const char *first_hang(struct view *view) {
    g_autoptr(GArray) hangs = findings_of_hangs(view);
    return hangs->len ? wording_of_finding(view, &g_array_index(hangs, struct finding, 0)) : NULL;
}

struct board *board_create(struct view *view, const struct board *before) {
    const struct process *process = view->profile->processes->pdata[0];
    struct board *board = g_new(struct board, 1);
    *board = (struct board){.id = process->id,
                            .command = process->command,
                            .alarm = first_hang(view),
                            .pid = process->pid,
                            .duration_ns = process->duration_ns,
                            .peak_bytes = samples_total(view, &metrics[METRIC_PEAK_BYTES])};
    struct builder builder = {view, process, board, {0}};
    for (int list = 0; list < LISTS; list++)
        board->lists[list] = g_ptr_array_new_with_free_func(destroy_row);
    add_threads(&builder);
    add_amounts(&builder);
    for (unsigned i = 0; i < board->lists[LIST_LOCKS]->len; i++)
        describe_lock(view, process, board->lists[LIST_LOCKS]->pdata[i]);
    add_rates(&builder, before && before->id == board->id ? before : NULL); /* an exec starts afresh */
    for (int list = 0; list < LISTS; list++)
        HASH_CLEAR(hh, builder.by_key[list]);
    return board;
}

void board_destroy(struct board *board) {
    for (int list = 0; list < LISTS; list++)
        g_ptr_array_unref(board->lists[list]);
    g_free(board);
}
