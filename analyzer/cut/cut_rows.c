#include "analyzer/cut/cut_rows.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/words.h"
#include "analyzer/profile/build.h"

#define FLOW_TABLE(id, name, table) TABLE_##table,
static const enum table flow_tables[FLOWS] = {SCHEMA_FLOWS(FLOW_TABLE)};

/* The rows of a flow that agree in thread, stack and key. */
struct account {
    int32_t thread, stack, key;
    struct gain total, dated, kept; /* of the whole run, of all periods, and of the stretch */
    int64_t longest_ns;             /* of its slices in the stretch */
};

static guint hash_account(const void *key) {
    const struct account *account = key;
    return hash_pair(GINT_TO_POINTER(account->thread), GINT_TO_POINTER(account->stack)) + (guint)account->key;
}

static gboolean equal_accounts(const void *left, const void *right) {
    const struct account *a = left, *b = right;
    return a->thread == b->thread && a->stack == b->stack && a->key == b->key;
}

static struct account *find_account(GHashTable *accounts, int32_t thread, int32_t stack, int32_t key) {
    struct account wanted = {thread, stack, .key = key};
    struct account *account = g_hash_table_lookup(accounts, &wanted);
    if (!account)
        g_hash_table_add(accounts, account = g_memdup2(&wanted, sizeof(wanted)));
    return account;
}

static int32_t key_of(enum flow flow, int32_t lock, int32_t waker_stack) {
    return flow == FLOW_WAITS ? waker_stack : lock;
}

static struct account *account_of(GHashTable *accounts, enum flow flow, const struct row *row) {
    return find_account(accounts, row->thread, row->stack, key_of(flow, row->lock, row->other_stack));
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

static void add_gain(struct gain *sum, struct gain gain) {
    *sum = (struct gain){quantity_add(sum->amount, gain.amount), quantity_add(sum->count, gain.count)};
}

static struct gain less(struct gain whole, struct gain part) {
    return (struct gain){MAX(whole.amount - part.amount, 0), MAX(whole.count - part.count, 0)};
}

static int64_t scale(int64_t value, int64_t part, int64_t whole) {
    return quantity_scale(value, MIN(part, whole), whole);
}

/* The history has an amount and a count, and the other columns follow one of those. */
static void set_gain(enum flow flow, struct row *row, struct gain gain, int64_t longest_ns) {
    struct gain old = gain_of(flow, row);
    int64_t count = MAX(gain.count, gain.amount > 0);
    if (flow == FLOW_HEAP) {
        row->heap.temp_count = scale(row->heap.temp_count, count, old.count);
        row->heap.alloc_bytes = gain.amount;
        row->heap.alloc_count = count;
    } else if (flow == FLOW_BLAME) {
        row->blame.blame_ns = gain.amount;
    } else if (flow_tables[flow] == TABLE_WAITS) {
        row->waits.blocked_ns = old.amount ? scale(row->waits.blocked_ns, gain.amount, old.amount) : gain.amount;
        row->waits.holding_ns = scale(row->waits.holding_ns, gain.amount, old.amount);
        row->waits.estimated_ns = scale(row->waits.estimated_ns, gain.amount, old.amount);
        row->waits.max_ns = gain.amount == old.amount ? row->waits.max_ns
                                                      : MAX(gain.amount ? longest_ns : 0, gain.amount / MAX(count, 1));
        row->waits.wait_ns = gain.amount;
        row->waits.count = count;
    } else {
        row->cpu.cpu_ns = gain.amount; /* where off_cpu_ns is too */
        row->cpu.samples = count;
    }
}

static void keep_accounted(struct process *process, enum flow flow, GHashTable *accounts) {
    ARRAY_EACH (const struct slice, process->slices, slice) {
        if (flow_tables[flow] != TABLE_WAITS || !slice_is_wait(slice) || slice->thread == &process->nobody)
            continue;
        struct account *account = find_account(accounts, (int32_t)(slice->thread - process->threads), slice->stack,
                                               key_of(flow, slice->lock, slice->cause_stack));
        account->longest_ns = MAX(account->longest_ns, slice->duration_ns);
    }
    ROWS_EACH (process, flow_tables[flow], row) {
        if (!is_of_flow(flow, row->kind))
            continue;
        const struct account *account = account_of(accounts, flow, row);
        struct gain old = gain_of(flow, row);
        set_gain(flow, row,
                 (struct gain){scale(old.amount, account->kept.amount, account->total.amount),
                               scale(old.count, account->kept.count, account->total.count)},
                 account->longest_ns);
    }
}

/* Fills in the totals, and returns their sum. */
static struct gain open_accounts(const struct process *process, enum flow flow, GHashTable *accounts) {
    struct gain sum = {0};
    FLOW_EACH (process, flow, row) {
        add_gain(&account_of(accounts, flow, row)->total, gain_of(flow, row));
        add_gain(&sum, gain_of(flow, row));
    }
    return sum;
}

struct dating {
    const struct process *process;
    GHashTable *accounts;
    struct gain undated;         /* of the flow's total */
    struct gain rest, rest_kept; /* what periods have beyond their rows */
    bool has_sites;
    int64_t split_ns;
};

static struct gain part_within(const struct process *process, const struct period *period, struct gain gain) {
    int64_t length_ns = period->end_ns - period->start_ns;
    int64_t within_ns = MAX(MIN(period->end_ns, process->to_ns) - MAX(period->start_ns, process->from_ns), 0);
    return (struct gain){quantity_scale(gain.amount, within_ns, length_ns),
                         quantity_scale(gain.count, within_ns, length_ns)};
}

static void date_row(struct dating *dating, const struct period *period, struct account *account, struct gain gain) {
    add_gain(&account->dated, gain);
    add_gain(&account->kept, part_within(dating->process, period, gain));
}

/* A period in which no call ended is filled by long waits alone, and splits without error. */
static void date_rest(struct dating *dating, const struct period *period, struct gain rest) {
    struct gain kept = part_within(dating->process, period, period->total);
    if (kept.amount && kept.amount != period->total.amount && (period->total.count > 1 || period->flow == FLOW_HEAP))
        dating->split_ns = MAX(dating->split_ns, period->end_ns - period->start_ns);
    dating->undated = less(dating->undated, period->total);
    add_gain(&dating->rest, rest);
    add_gain(&dating->rest_kept, part_within(dating->process, period, rest));
}

static void date_period(struct dating *dating, const struct period *period) {
    struct gain rest = period->total;
    ARRAY_EACH (const struct row_gain, period->rows, row) {
        date_row(dating, period, find_account(dating->accounts, row->thread, row->stack, row->key), row->gain);
        rest = less(rest, row->gain);
        dating->has_sites |= row->thread == NONE;
    }
    date_rest(dating, period, rest);
}

static void date_unfinished_waits(struct dating *dating, enum flow flow) {
    const struct process *process = dating->process;
    THREADS_EACH (process, thread) {
        int kind = thread->waiting.kind;
        if (kind == KIND_RUNNING || !is_of_flow(flow, kind))
            continue;
        struct account *account =
            find_account(dating->accounts, (int32_t)(thread - process->threads), thread->waiting.stack,
                         key_of(flow, thread->waiting.lock, kind_has_waker(kind) ? MARKER_STILL_WAITING : NONE));
        struct period period = {flow, thread->waiting.kept_since_ns,
                                thread->waiting.kept_since_ns + thread->waiting.kept_ns,
                                less(account->total, account->dated), NULL};
        period.total = (struct gain){MIN(period.total.amount, thread->waiting.kept_ns), MIN(period.total.count, 1)};
        date_row(dating, &period, account, period.total);
        date_rest(dating, &period, (struct gain){0});
    }
}

/* What is left came after the last period, or within it if that is the end. Its rows are known if no period had a rest.
 */
static void date_tail(struct dating *dating, enum flow flow) {
    const struct process *process = dating->process;
    struct period tail = {flow, 0, process->duration_ns, dating->undated, NULL};
    ARRAY_EACH (const struct period, process->periods, period)
        if ((period->flow == FLOW_WALL) == (flow == FLOW_WALL))
            tail.start_ns =
                MAX(tail.start_ns, period->end_ns < tail.end_ns ? period->end_ns : MIN(period->start_ns, tail.end_ns));
    bool has_rows = !dating->rest.amount && !dating->has_sites;
    GHashTableIter at;
    g_hash_table_iter_init(&at, dating->accounts);
    for (void *key; has_rows && g_hash_table_iter_next(&at, &key, NULL);) {
        struct account *account = key;
        date_row(dating, &tail, account, less(account->total, account->dated));
    }
    date_rest(dating, &tail, has_rows ? (struct gain){0} : tail.total);
}

/* Takes the gain from `room`, so that a damaged history cannot make a total grow. */
static void add_row(struct process *process, enum flow flow, struct row row, struct gain gain, struct gain *room) {
    struct rows *rows = &process->tables[flow_tables[flow]];
    gain = less(gain, less(gain, *room));
    *room = less(*room, gain);
    if (!gain.amount)
        return;
    set_gain(flow, &row, gain, 0);
    rows->rows = g_renew(struct row, rows->rows, rows->count + 1);
    rows->rows[rows->count++] = row;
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
static void add_sites(struct process *process, enum flow flow, GHashTable *accounts, struct gain *room) {
    g_autoptr(GHashTable) kinds_by_stack = g_hash_table_new(NULL, NULL);
    FLOW_EACH (process, flow, row)
        g_hash_table_insert(kinds_by_stack, GINT_TO_POINTER(row->stack), GINT_TO_POINTER(row->kind));
    GHashTableIter at;
    g_hash_table_iter_init(&at, accounts);
    for (void *key, *kind; g_hash_table_iter_next(&at, &key, NULL);) {
        const struct account *site = key;
        if (site->thread != NONE || !site->kept.amount ||
            !g_hash_table_lookup_extended(kinds_by_stack, GINT_TO_POINTER(site->stack), NULL, &kind))
            continue;
        struct row row = {NONE,
                          add_inner_frames(process, site->stack),
                          flow == FLOW_WAITS ? NONE : site->key,
                          GPOINTER_TO_INT(kind),
                          NONE,
                          .other_stack = NONE};
        add_row(process, flow, row, site->kept, room);
    }
}

/* What is left of blame becomes that of an unknown holder. */
static void add_rest(struct process *process, enum flow flow, struct gain rest, struct gain *room) {
    if (rest.amount && flow != FLOW_BLAME)
        add_row(process, flow,
                (struct row){NONE, process_add_marker(process, SMALLER_STACKS), NONE,
                             flow == FLOW_LOCK_WAITS ? KIND_MUTEX : KIND_OTHER, NONE, .other_stack = NONE},
                rest, room);
}

int64_t cut_rows_by_history(struct process *process) {
    int64_t split_ns = 0;
    for (enum flow flow = 0; flow < FLOWS; flow++) {
        g_autoptr(GHashTable) accounts = g_hash_table_new_full(hash_account, equal_accounts, g_free, NULL);
        struct dating dating = {process, accounts, .undated = open_accounts(process, flow, accounts)};
        struct gain total = dating.undated;
        ARRAY_EACH (const struct period, process->periods, period)
            if (period->flow == flow)
                date_period(&dating, period);
        if (flow_tables[flow] == TABLE_WAITS)
            date_unfinished_waits(&dating, flow);
        date_tail(&dating, flow);
        keep_accounted(process, flow, accounts);
        FLOW_EACH (process, flow, row)
            total = less(total, gain_of(flow, row));
        add_sites(process, flow, accounts, &total);
        add_rest(process, flow, dating.rest_kept, &total);
        split_ns = MAX(split_ns, dating.split_ns);
    }
    return split_ns;
}

/* A wait that was going on has since ended in a row with its waker: the one whose longest wait fits. */
static struct account *account_of_ended(GHashTable *accounts, const struct process *process, const struct row *old) {
    const struct row *best = old;
    ROWS_EACH (process, TABLE_WAITS, row)
        if (row->thread == old->thread && row->stack == old->stack && row->waits.max_ns >= old->waits.wait_ns &&
            (best == old || row->waits.max_ns < best->waits.max_ns))
            best = row;
    return account_of(accounts, FLOW_WAITS, best);
}

void cut_rows_since(struct process *process, const struct process *before) {
    for (enum flow flow = 0; flow < FLOWS; flow++) {
        g_autoptr(GHashTable) accounts = g_hash_table_new_full(hash_account, equal_accounts, g_free, NULL);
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
            account->kept = less(account->total, account->dated);
        }
        keep_accounted(process, flow, accounts);
    }
}
