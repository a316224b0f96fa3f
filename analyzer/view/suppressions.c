#include "analyzer/view/suppressions.h"

#include "analyzer/base/words.h"
#include "analyzer/derive/lock_order.h"

/* Finds the entries of one kind for the stacks of one process. */
struct matcher {
    enum suppression_kind kind;
    struct names *names;
    const struct process *process;
    GArray *lists[2];    /* the user's entries, and the program's own */
    GHashTable *answers; /* a struct suppression or NULL, by struct frame_names */
};

struct suppressed {
    GArray *entries;
    GHashTable *rows;
    GHashTable *cycles; /* struct lock_cycles, by process; only where some are hidden */
};

static struct suppression *match_frame(const struct matcher *matcher, int32_t stack) {
    for (size_t i = 0; i < G_N_ELEMENTS(matcher->lists); i++)
        ARRAY_EACH (struct suppression, matcher->lists[i], entry)
            if (entry->kind == matcher->kind && suppression_matches(entry, matcher->names, matcher->process, stack))
                return entry;
    return NULL;
}

/* The innermost frame that matches decides which entry is used. */
static struct suppression *match_stack(const struct matcher *matcher, int32_t stack) {
    void *answer = NULL;
    for (; stack != NONE && !answer; stack = matcher->process->stacks[stack].parent) {
        const struct frame_names *names = names_of_stack(matcher->names, matcher->process, stack);
        if (!g_hash_table_lookup_extended(matcher->answers, names, NULL, &answer))
            g_hash_table_insert(matcher->answers, (void *)names, answer = match_frame(matcher, stack));
    }
    return answer;
}

static void hide_row(struct suppressed *suppressed, const struct matcher *matcher, const struct row *row, int64_t count,
                     int64_t bytes) {
    struct suppression *entry = match_stack(matcher, row->stack) ?: match_stack(matcher, row->other_stack);
    if (!entry)
        return;
    g_hash_table_add(suppressed->rows, (void *)row);
    entry->count = quantity_add(entry->count, count);
    entry->bytes = quantity_add(entry->bytes, bytes);
}

static struct suppression *match_order(const struct matcher *matcher, const struct lock_order *order) {
    return match_stack(matcher, order->taken->stack) ?: match_stack(matcher, order->held->stack);
}

static bool keeps_order(const struct lock_order *order, const void *matcher) {
    return !match_order(matcher, order);
}

/* One cycle stands for all among locks from the same sites, so the search is made again for any that do not match. */
static void hide_cycles(struct suppressed *suppressed, const struct matcher *matcher) {
    bool hides_any = false;
    POINTERS_EACH (const GArray, matcher->process->cycles, cycle) {
        struct suppression *entry = NULL;
        ARRAY_EACH (const struct lock_order, cycle, order)
            entry = entry ?: match_order(matcher, order);
        if (entry)
            entry->count++;
        hides_any |= entry != NULL;
    }
    if (!hides_any)
        return;
    struct lock_cycles *left = g_new(struct lock_cycles, 1);
    left->cycles = lock_order_find_cycles(matcher->process, keeps_order, matcher, &left->may_have_more);
    left->rows = (struct rows){(void *)g_array_free(lock_order_rows(left->cycles), FALSE), left->cycles->len};
    g_hash_table_insert(suppressed->cycles, (void *)matcher->process, left);
}

static void add_used(GArray *used, const GArray *own) {
    ARRAY_EACH (const struct suppression, own, entry) {
        struct suppression *same = NULL;
        ARRAY_EACH (struct suppression, used, other)
            same = other->pattern == entry->pattern && other->kind == entry->kind ? other : same;
        if (same) {
            same->count = quantity_add(same->count, entry->count);
            same->bytes = quantity_add(same->bytes, entry->bytes);
        } else if (entry->count) {
            g_array_append_vals(used, entry, 1);
        }
    }
}

static void hide_in_process(struct suppressed *suppressed, struct names *names, const struct process *process,
                            GArray *used_own) {
    g_autoptr(GArray) own = suppressions_of_process(process);
    if (!own->len && !suppressed->entries->len)
        return;
    g_autoptr(GHashTable) answers = g_hash_table_new(NULL, NULL);
    struct matcher matcher = {SUPPRESS_LEAK, names, process, {suppressed->entries, own}, answers};
    ROWS_EACH (process, TABLE_LEAKS, row)
        hide_row(suppressed, &matcher, row, row->leaks.count, row->leaks.bytes);
    ROWS_EACH (process, TABLE_LOST_MAPPINGS, row)
        hide_row(suppressed, &matcher, row, row->lost_mappings.count, row->lost_mappings.bytes);
    g_hash_table_remove_all(answers);
    matcher.kind = SUPPRESS_DEADLOCK;
    hide_cycles(suppressed, &matcher);
    add_used(used_own, own);
}

static void destroy_cycles(void *data) {
    struct lock_cycles *cycles = data;
    g_ptr_array_unref((GPtrArray *)cycles->cycles);
    g_free((void *)cycles->rows.rows);
    g_free(cycles);
}

static void *find_suppressed(struct view *view) {
    const GArray *given = view->options.suppressions;
    struct suppressed *suppressed = g_new(struct suppressed, 1);
    *suppressed =
        (struct suppressed){g_array_new(FALSE, FALSE, sizeof(struct suppression)), g_hash_table_new(NULL, NULL),
                            g_hash_table_new_full(NULL, NULL, NULL, destroy_cycles)};
    if (given)
        g_array_append_vals(suppressed->entries, given->data, given->len);
    g_autoptr(GArray) used_own = g_array_new(FALSE, FALSE, sizeof(struct suppression));
    PROCESSES_EACH (view->profile, process)
        hide_in_process(suppressed, view->profile->names, process, used_own);
    g_array_append_vals(suppressed->entries, used_own->data, used_own->len);
    return suppressed;
}

static void destroy_suppressed(void *data) {
    struct suppressed *suppressed = data;
    g_array_unref(suppressed->entries);
    g_hash_table_unref(suppressed->rows);
    g_hash_table_unref(suppressed->cycles);
    g_free(suppressed);
}

static const struct suppressed *suppressed_in(struct view *view) {
    static const struct analysis analysis = {find_suppressed, destroy_suppressed};
    return view_result(view, &analysis);
}

bool suppressions_hide(struct view *view, const struct row *leak) {
    return g_hash_table_contains(suppressed_in(view)->rows, leak);
}

struct lock_cycles suppressions_lock_cycles(struct view *view, const struct process *process) {
    const struct lock_cycles *left = g_hash_table_lookup(suppressed_in(view)->cycles, process);
    return left ? *left
                : (struct lock_cycles){process->cycles, process->tables[TABLE_CYCLES], process->may_have_more_cycles};
}

const GArray *suppressions_count(struct view *view) {
    return suppressed_in(view)->entries;
}

static char *describe_use(const struct suppression *entry) {
    const char *kind = suppression_kinds[entry->kind];
    if (!entry->count)
        return g_strdup_printf("%s:%s (%s:%u)", kind, entry->pattern, entry->file, entry->line);
    if (entry->kind == SUPPRESS_DEADLOCK)
        return g_strdup_printf("%s:%s (%s cycle%s)", kind, entry->pattern, COUNT_TEXT(entry->count),
                               words_plural(entry->count));
    return g_strdup_printf("%s:%s (%s in %s block%s)", kind, entry->pattern, BYTES_TEXT(entry->bytes),
                           COUNT_TEXT(entry->count), words_plural(entry->count));
}

static void warn_of_list(GPtrArray *warnings, const char *opening, const GPtrArray *items) {
    g_autofree char *list = words_list(items, items->len);
    if (items->len)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %s.", opening, list));
}

void suppressions_warn(struct view *view, GPtrArray *warnings) {
    static const struct {
        enum metric_id metric;
        const char *used, *unrecorded;
    } about[SUPPRESSION_KINDS] = {
        {METRIC_LEAK_BYTES, "Suppressed leaks are left out", "leaks were not recorded (LIBPROF_EVENTS=+leaks)"},
        {METRIC_LOCK_ORDER_CYCLES, "Suppressed cycles in the lock order are left out",
         "the lock order was not recorded (LIBPROF_EVENTS=+lock-order)"},
    };
    g_autoptr(GPtrArray) unused = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unrecorded = g_ptr_array_new();
    bool has_effect = false;
    for (enum suppression_kind kind = 0; kind < SUPPRESSION_KINDS; kind++) {
        bool is_recorded = profile_has_event(view->profile, metrics[about[kind].metric].event);
        g_autoptr(GPtrArray) used = g_ptr_array_new_with_free_func(g_free);
        ARRAY_EACH (const struct suppression, suppressions_count(view), entry) {
            if (entry->kind != kind)
                continue;
            has_effect |= is_recorded;
            if (is_recorded)
                g_ptr_array_add(entry->count ? used : unused, describe_use(entry));
            else if (!g_ptr_array_find(unrecorded, about[kind].unrecorded, NULL))
                g_ptr_array_add(unrecorded, (void *)about[kind].unrecorded);
        }
        warn_of_list(warnings, about[kind].used, used);
    }
    warn_of_list(warnings, "Unused suppressions", unused);
    if (!has_effect)
        warn_of_list(warnings, "--suppressions has no effect", unrecorded);
}
