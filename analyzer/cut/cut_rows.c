/* A row's part of a stretch is the difference of its running totals at the two edges. So stretches add up exactly,
 * however each total is rounded. */
#include "analyzer/cut/cut_rows.h"

#include "analyzer/profile/build.h"
#include "analyzer/profile/row_map.h"

#define FLOW_TABLE(id, name, table) TABLE_##table,
static const enum table flow_tables[FLOWS] = {SCHEMA_FLOWS(FLOW_TABLE)};

enum { AT_FROM, AT_TO, AT_END, MOMENTS };

struct running_total {
    struct gain gain;
    bool in_call; /* one more has begun, and is counted later */
};

/* The rows of a flow that agree in thread, stack and key. */
struct account {
    struct row_key of;
    struct gain total, dated; /* of the whole run, and of all periods */
    struct running_total at[MOMENTS];
    int64_t uncounted_ns; /* the end of its last period, if that had time but no count; else 0 */
    int64_t longest_ns;   /* of its slices in the stretch */
};

static int32_t key_of(enum flow flow, int32_t lock, int32_t waker_stack) {
    return flow == FLOW_WAITS ? waker_stack : lock;
}

static struct account *account_of(RowMap *accounts, enum flow flow, const struct row *row) {
    return row_map_get(accounts, (struct row_key){row->thread, row->stack, key_of(flow, row->lock, row->other_stack)});
}

static bool is_of_flow(enum flow flow, int kind) {
    return flow_tables[flow] != TABLE_WAITS || kind_is_lock(kind) == (flow == FLOW_LOCK_WAITS);
}

#define FLOW_EACH(process, flow, row)                                                                                  \
    ROWS_EACH (process, flow_tables[flow], row)                                                                        \
        if (is_of_flow(flow, (row)->kind) && (row)->thread != NONE)

static struct gain gain_of(enum flow flow, const struct row *row) {
    switch (flow) {
    case FLOW_HEAP:
        return (struct gain){row->heap.alloc_bytes, row->heap.alloc_count};
    case FLOW_BLAME:
        return (struct gain){row->blame.blame_ns, 0};
    case FLOW_CPU:
        return (struct gain){row->cpu.cpu_ns, row->cpu.samples};
    case FLOW_WALL:
        return (struct gain){row->wall.off_cpu_ns, row->wall.samples};
    default:
        return (struct gain){row->waits.wait_ns, row->waits.count};
    }
}

static void set_gain(enum flow flow, struct row *row, struct gain gain) {
    if (flow == FLOW_HEAP) {
        row->heap.alloc_bytes = gain.amount;
        row->heap.alloc_count = gain.count;
    } else if (flow == FLOW_BLAME) {
        row->blame.blame_ns = gain.amount;
    } else if (flow_tables[flow] == TABLE_WAITS) {
        row->waits.wait_ns = gain.amount;
        row->waits.count = gain.count;
    } else {
        row->cpu.cpu_ns = gain.amount; /* where off_cpu_ns is too */
        row->cpu.samples = gain.count;
    }
}

static void add_gain(struct gain *sum, struct gain gain) {
    *sum = (struct gain){quantity_add(sum->amount, gain.amount), quantity_add(sum->count, gain.count)};
}

static struct gain less(struct gain whole, struct gain part) {
    return (struct gain){MAX(whole.amount - part.amount, 0), MAX(whole.count - part.count, 0)};
}

/* To the nearest, so that small counts are not all put off to the end. */
static int64_t scale(int64_t value, int64_t part, int64_t whole) {
    return whole ? (int64_t)(((__int128)value * MIN(part, whole) + whole / 2) / whole) : 0;
}

/* The running totals of one column at the edges of the stretch, and at the end. */
struct span {
    int64_t from, to, whole;
};

/* For a column that grows in step with another. */
static struct span follow(int64_t whole, struct span leader) {
    return (struct span){scale(whole, leader.from, leader.whole), scale(whole, leader.to, leader.whole), whole};
}

static int64_t within(struct span span) {
    return MAX(span.to - span.from, 0);
}

/* The history has an amount and a count, and the other columns follow one of those. */
static void cut_row(enum flow flow, struct row *row, const struct account *account) {
    const struct running_total *from = &account->at[AT_FROM], *to = &account->at[AT_TO];
    struct gain old = gain_of(flow, row), total = account->total;
    struct span amount = follow(old.amount, (struct span){from->gain.amount, to->gain.amount, total.amount});
    struct span count =
        follow(old.count, (struct span){from->gain.count, quantity_add(to->gain.count, to->in_call), total.count});
    set_gain(flow, row, (struct gain){within(amount), within(count)});
    row->began_before = scale(old.count, quantity_add(from->gain.count, from->in_call), total.count) > count.from;
    if (flow == FLOW_HEAP)
        row->heap.temp_count = within(follow(row->heap.temp_count, count));
    if (flow_tables[flow] != TABLE_WAITS)
        return;
    struct span blocked = follow(row->waits.blocked_ns, amount);
    row->waits.blocked_ns = within(blocked);
    row->waits.holding_ns = within(follow(MIN(row->waits.holding_ns, blocked.whole), blocked));
    row->waits.estimated_ns = within(follow(row->waits.estimated_ns, amount));
    if (within(amount) == old.amount)
        return;
    row->max_is_guess = within(amount) && account->longest_ns < row->waits.max_ns;
    row->waits.max_ns = within(amount) ? MAX(account->longest_ns, within(amount) / MAX(within(count), 1)) : 0;
}

static void cut_accounted(struct process *process, enum flow flow, RowMap *accounts) {
    ARRAY_EACH (const struct slice, process->slices, slice) {
        if (flow_tables[flow] != TABLE_WAITS || !slice_is_wait(slice) || slice->thread == &process->nobody)
            continue;
        struct account *account =
            row_map_find(accounts, (struct row_key){thread_index(slice->thread), slice->stack,
                                                    key_of(flow, slice->lock, slice->cause_stack)});
        if (account)
            account->longest_ns = MAX(account->longest_ns, slice->duration_ns);
    }
    ROWS_EACH (process, flow_tables[flow], row)
        if (is_of_flow(flow, row->kind))
            cut_row(flow, row, account_of(accounts, flow, row));
}

/* Fills in the totals, and returns their sum. */
static struct gain open_accounts(const struct process *process, enum flow flow, RowMap *accounts) {
    struct gain sum = {0};
    FLOW_EACH (process, flow, row) {
        add_gain(&account_of(accounts, flow, row)->total, gain_of(flow, row));
        add_gain(&sum, gain_of(flow, row));
    }
    return sum;
}

struct dating {
    struct process *process;
    enum flow flow;
    RowMap *accounts;
    int64_t moments_ns[MOMENTS];
    struct gain undated; /* of the flow's total */
    struct account rest; /* what periods have beyond their rows */
    bool has_sites;
};

/* A long wait is counted in its last period, which may not have kept its row. */
static void count_lost_end(const struct dating *dating, struct account *account) {
    for (int i = 0; account->uncounted_ns && i < MOMENTS; i++)
        add_gain(&account->at[i].gain, (struct gain){0, dating->moments_ns[i] >= account->uncounted_ns});
    account->uncounted_ns = 0;
}

/* Time is divided evenly. An allocation takes no time, so it lies wholly on one side. */
static struct running_total divide(const struct period *period, struct gain gain, int64_t time_ns) {
    int64_t part_ns = time_ns - period->start_ns, length_ns = period->end_ns - period->start_ns;
    if (period->flow == FLOW_HEAP && gain.count) {
        int64_t count = scale(gain.count, part_ns, length_ns);
        return (struct running_total){{scale(gain.amount, count, gain.count), count}, false};
    }
    return (struct running_total){
        {scale(gain.amount, part_ns, length_ns), quantity_scale(gain.count, part_ns, length_ns)},
        period->flow != FLOW_HEAP};
}

/* Periods must come in order of time. */
static void date_gain(const struct dating *dating, const struct period *period, struct account *account,
                      struct gain gain) {
    if (!gain.amount && !gain.count)
        return;
    if (period->start_ns > account->uncounted_ns)
        count_lost_end(dating, account);
    add_gain(&account->dated, gain);
    for (int i = 0; i < MOMENTS; i++) {
        int64_t time_ns = dating->moments_ns[i];
        struct running_total part = {.in_call = account->uncounted_ns && time_ns == period->start_ns};
        if (time_ns >= period->end_ns)
            part = (struct running_total){gain, false};
        else if (time_ns > period->start_ns)
            part = divide(period, gain, time_ns);
        add_gain(&account->at[i].gain, part.gain);
        account->at[i].in_call |= part.in_call;
    }
    account->uncounted_ns = gain.count || period->flow == FLOW_HEAP ? 0 : period->end_ns;
}

/* A period in which no call ended is filled by long waits alone, and splits without error. */
static void date_rest(struct dating *dating, const struct period *period, struct gain rest) {
    int64_t *resolutions_ns[] = {&dating->process->cut.from_period_ns, &dating->process->cut.to_period_ns};
    for (int i = AT_FROM; i <= AT_TO; i++)
        if (period->start_ns < dating->moments_ns[i] && dating->moments_ns[i] < period->end_ns &&
            period->total.amount && (period->total.count > 1 || period->flow == FLOW_HEAP))
            *resolutions_ns[i] = MAX(*resolutions_ns[i], period->end_ns - period->start_ns);
    dating->undated = less(dating->undated, period->total);
    date_gain(dating, period, &dating->rest, rest);
}

static int compare_periods(const void *left, const void *right) {
    return quantity_descending((*(const struct period *const *)right)->start_ns,
                               (*(const struct period *const *)left)->start_ns);
}

static void date_periods(struct dating *dating) {
    g_autoptr(GPtrArray) periods = g_ptr_array_new();
    ARRAY_EACH (struct period, dating->process->periods, period)
        if (period->flow == dating->flow)
            g_ptr_array_add(periods, period);
    g_ptr_array_sort(periods, compare_periods);
    POINTERS_EACH (const struct period, periods, period) {
        struct gain rest = period->total;
        ARRAY_EACH (const struct row_gain, period->rows, row) {
            date_gain(dating, period,
                      row_map_get(dating->accounts, (struct row_key){row->thread, row->stack, row->key}), row->gain);
            rest = less(rest, row->gain);
            dating->has_sites |= row->thread == NONE;
        }
        date_rest(dating, period, rest);
    }
}

static void date_unfinished_waits(struct dating *dating) {
    enum flow flow = dating->flow;
    THREADS_EACH (dating->process, thread) {
        int kind = thread->waiting.kind;
        if (kind == KIND_RUNNING || !is_of_flow(flow, kind))
            continue;
        int32_t key = key_of(flow, thread->waiting.lock, kind_has_waker(kind) ? MARKER_STILL_WAITING : NONE);
        struct account *account =
            row_map_get(dating->accounts, (struct row_key){thread_index(thread), thread->waiting.stack, key});
        struct period period = {flow, thread->waiting.kept_since_ns,
                                thread->waiting.kept_since_ns + thread->waiting.kept_ns,
                                less(account->total, account->dated), NULL};
        period.total = (struct gain){MIN(period.total.amount, thread->waiting.kept_ns), MIN(period.total.count, 1)};
        date_gain(dating, &period, account, period.total);
        date_rest(dating, &period, (struct gain){0});
    }
}

/* What is left came after the last period, or within it if that is the end. Its rows are known if no period had a rest.
 */
static void date_tail(struct dating *dating) {
    const struct process *process = dating->process;
    struct period tail = {dating->flow, 0, process->duration_ns, dating->undated, NULL};
    ARRAY_EACH (const struct period, process->periods, period)
        if ((period->flow == FLOW_WALL) == (tail.flow == FLOW_WALL))
            tail.start_ns =
                MAX(tail.start_ns, period->end_ns < tail.end_ns ? period->end_ns : MIN(period->start_ns, tail.end_ns));
    bool has_rows = !dating->rest.dated.amount && !dating->has_sites;
    POINTERS_EACH (struct account, dating->accounts->records, account) {
        if (has_rows)
            date_gain(dating, &tail, account, less(account->total, account->dated));
        count_lost_end(dating, account);
    }
    date_rest(dating, &tail, has_rows ? (struct gain){0} : tail.total);
    count_lost_end(dating, &dating->rest);
}

/* Makes a row with no thread from an account that has none, and returns NULL if it has nothing in the stretch.
 * Its total comes out of `room`, so that a damaged history cannot make a table's grow. */
static struct row *add_row(struct process *process, enum flow flow, int kind, struct account account,
                           struct gain *room) {
    struct row row = {NONE, account.of.stack,   flow == FLOW_WAITS ? NONE : account.of.key, kind,
                      NONE, .other_stack = NONE};
    account.total = less(account.at[AT_END].gain, less(account.at[AT_END].gain, *room));
    *room = less(*room, account.total);
    set_gain(flow, &row, account.total);
    if (flow_tables[flow] == TABLE_WAITS)
        row.waits.blocked_ns = account.total.amount;
    cut_row(flow, &row, &account);
    row.max_is_guess = true;
    if (!gain_of(flow, &row).amount && !gain_of(flow, &row).count)
        return NULL;
    struct rows *rows = &process->tables[flow_tables[flow]];
    rows->rows = g_renew(struct row, rows->rows, rows->count + 1);
    rows->rows[rows->count] = row;
    return &rows->rows[rows->count++];
}

/* A stack of the marker and the two innermost frames of another. */
static int32_t add_inner_frames(struct process *process, int32_t stack) {
    struct stack inner = process->stacks[stack];
    if (inner.parent == NONE)
        return stack;
    int32_t outer = process_add_marker(process, SMALLER_STACKS);
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + 2);
    process->stacks[process->stack_count++] = (struct stack){outer, process->stacks[inner.parent].frame};
    process->stacks[process->stack_count++] = (struct stack){outer + 1, inner.frame};
    return outer + 2;
}

/* A site's row has the innermost frames of the stack that stands for it, and no thread. */
static void add_sites(struct process *process, enum flow flow, RowMap *accounts, struct gain *room) {
    g_autofree int8_t *kinds_by_stack = g_new0(int8_t, process->stack_count + 1); /* both plus one */
    FLOW_EACH (process, flow, row)
        kinds_by_stack[row->stack + 1] = (int8_t)(row->kind + 1);
    POINTERS_EACH (const struct account, accounts->records, site) {
        int kind = kinds_by_stack[site->of.stack + 1] - 1;
        struct row *row = site->of.thread == NONE && kind >= 0 ? add_row(process, flow, kind, *site, room) : NULL;
        if (row)
            row->stack = add_inner_frames(process, site->of.stack);
    }
}

/* What is left of blame becomes that of an unknown holder. */
static void add_rest(struct process *process, enum flow flow, struct account rest, struct gain *room) {
    int kind = flow == FLOW_LOCK_WAITS ? KIND_MUTEX : KIND_OTHER;
    struct row *row = flow == FLOW_BLAME ? NULL : add_row(process, flow, kind, rest, room);
    if (row)
        row->stack = process_add_marker(process, SMALLER_STACKS);
}

/* What the history gives to no row of a thread. */
static struct gain room_left(RowMap *accounts) {
    struct gain room = {0};
    POINTERS_EACH (const struct account, accounts->records, account)
        add_gain(&room, less(account->total, account->at[AT_END].gain));
    return room;
}

void cut_rows_by_history(struct process *process) {
    /* Nothing lies before the process's start or after its end. */
    int64_t from_ns = process->from_ns ?: INT64_MIN;
    int64_t to_ns = process->to_ns < process->duration_ns ? process->to_ns : INT64_MAX;
    for (enum flow flow = 0; flow < FLOWS; flow++) {
        g_auto(RowMap) map = row_map_make(sizeof(struct account));
        RowMap *accounts = &map;
        struct dating dating = {process,
                                flow,
                                accounts,
                                {from_ns, to_ns, INT64_MAX},
                                open_accounts(process, flow, accounts),
                                .rest.of.key = NONE};
        date_periods(&dating);
        if (flow_tables[flow] == TABLE_WAITS)
            date_unfinished_waits(&dating);
        date_tail(&dating);
        struct gain room = room_left(accounts);
        cut_accounted(process, flow, accounts);
        add_sites(process, flow, accounts, &room);
        add_rest(process, flow, dating.rest, &room);
    }
}

/* A wait that was going on has since ended in a row with its waker: the one whose longest wait fits. */
static struct account *account_of_ended(RowMap *accounts, const struct process *process, const struct row *old) {
    const struct row *best = old;
    ROWS_EACH (process, TABLE_WAITS, row)
        if (row->thread == old->thread && row->stack == old->stack && row->waits.max_ns >= old->waits.wait_ns &&
            (best == old || row->waits.max_ns < best->waits.max_ns))
            best = row;
    return account_of(accounts, FLOW_WAITS, best);
}

void cut_rows_since(struct process *process, const struct process *before) {
    for (enum flow flow = 0; flow < FLOWS; flow++) {
        g_auto(RowMap) map = row_map_make(sizeof(struct account));
        RowMap *accounts = &map;
        open_accounts(process, flow, accounts);
        FLOW_EACH (before, flow, row) {
            bool has_ended = flow == FLOW_WAITS && row->other_stack == MARKER_STILL_WAITING &&
                             process_thread(process, row->thread)->waiting.since_ns !=
                                 process_thread(before, row->thread)->waiting.since_ns;
            add_gain(&(has_ended ? account_of_ended(accounts, process, row) : account_of(accounts, flow, row))->dated,
                     gain_of(flow, row));
        }
        FLOW_EACH (process, flow, row) {
            struct account *account = account_of(accounts, flow, row);
            struct gain gained = less(account->total, account->dated);
            /* A wait that was going on was counted then, and counts here too. */
            gained.count = MAX(gained.count, gained.amount > 0);
            account->at[AT_FROM].gain = less(account->total, gained);
            account->at[AT_TO].gain = account->total;
        }
        cut_accounted(process, flow, accounts);
    }
}
