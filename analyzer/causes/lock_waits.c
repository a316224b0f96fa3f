#include "analyzer/causes/lock_waits.h"

#include "analyzer/base/thresholds.h"

#include <string.h>

enum { MOST_LAYERS = 24 };

/* What is known of one entry among a process's locks. */
struct evidence {
    double looks, releases; /* of waits that were looked back on, and how often the waiter then signalled */
    GHashTable *wakers, *releasers, *waiters; /* functions */
    GHashTable *threads;                      /* that waited */
    bool passes_on;                           /* one of those woke another */
};

/* The waits of one thread at one stack, or of all threads at one site. */
struct place {
    int64_t key; /* first, for g_int64_hash */
    struct lock_verdict verdict;
    int64_t wait_ns, lock_ns; /* only at a site */
};

struct inquiry {
    struct names *names;
    struct name_list *list;
    const struct process *process;
    GHashTable *places;
    GHashTable *unlocked; /* the stacks of waits that an unlock has ended */
    struct evidence *objects;
};

static int64_t key_of(const struct row *row) {
    return (int64_t)row->stack << 32 | (uint32_t)row->thread;
}

/* Fills `layers` with the listed wrappers around a call, from the inside, and last the program's own function. */
static size_t find_layers(const struct inquiry *inquiry, int32_t stack, const struct function **layers) {
    const struct process *process = inquiry->process;
    size_t count = 0;
    for (; stack != NONE; stack = process->stacks[stack].parent) {
        const struct frame_names *names = names_of_stack(inquiry->names, process, stack);
        for (size_t i = names->count; i-- > 0;) {
            const struct location *location = names->locations[i];
            if (location->function->kind == FUNCTION_CALL)
                continue;
            layers[count++] = location->function;
            if (count == MOST_LAYERS || !name_list_has_wrapper(inquiry->list, location))
                return count;
        }
    }
    return count;
}

static void *caller_of(const struct inquiry *inquiry, int32_t stack) {
    const struct function *layers[MOST_LAYERS];
    size_t count = find_layers(inquiry, stack, layers);
    return count ? (void *)layers[count - 1] : NULL;
}

/* What the names of a stack's layers suggest. */
struct hints {
    enum name_kind outermost; /* it counts, since a mutex may be made of a condition */
    bool has_unlock, has_lock_method;
};

static struct hints hints_of(const struct inquiry *inquiry, int32_t stack) {
    const struct function *layers[MOST_LAYERS];
    struct hints hints = {.outermost = NAME_NONE};
    for (size_t count = find_layers(inquiry, stack, layers), i = 0; i < count; i++) {
        const char *name = names_without_templates(layers[i]), *colon = strrchr(name, ':');
        enum name_kind hint = name_list_lock_kind(inquiry->list, name);
        /* The program's namespace may have any name. */
        if (i + 1 == count && colon && hint != NAME_LOCK_METHOD)
            hint = name_list_lock_kind(inquiry->list, colon + 1);
        hints.has_unlock |= hint == NAME_UNLOCK;
        hints.has_lock_method |= hint == NAME_LOCK_METHOD;
        if (hint && hint != NAME_UNLOCK)
            hints.outermost = hint == NAME_LOCK_METHOD ? NAME_LOCK : hint;
    }
    return hints;
}

static struct evidence *evidence_of(const struct inquiry *inquiry, int32_t object) {
    struct evidence *evidence = &inquiry->objects[object];
    if (!evidence->wakers)
        *evidence = (struct evidence){.wakers = g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL)};
    return evidence;
}

static struct place *find_place(GHashTable *places, const struct row *row) {
    return g_hash_table_lookup(places, &(int64_t){key_of(row)});
}

static void gather(const struct inquiry *inquiry) {
    const struct process *process = inquiry->process;
    ROWS_EACH (process, TABLE_WAITS, row)
        if (kind_has_waker(row->kind) && !find_place(inquiry->places, row))
            g_hash_table_add(inquiry->places,
                             g_memdup2(&(struct place){key_of(row), .verdict.lock = NONE}, sizeof(struct place)));
    ROWS_EACH (process, TABLE_CAUSES, row) {
        struct place *place = find_place(inquiry->places, row);
        if (!place || !row->causes.count || row->lock == NONE)
            continue;
        place->verdict.lock = place->verdict.lock == NONE ? row->lock : place->verdict.lock;
        struct evidence *evidence = evidence_of(inquiry, row->lock);
        evidence->looks += (double)row->causes.count;
        g_hash_table_add(evidence->waiters, caller_of(inquiry, row->stack));
        g_hash_table_add(evidence->threads, GINT_TO_POINTER(row->thread));
    }
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct place *place = find_place(inquiry->places, row);
        if (!place || place->verdict.lock == NONE || row->other_thread == NONE || row->other_stack == NONE)
            continue;
        struct evidence *evidence = evidence_of(inquiry, place->verdict.lock);
        g_hash_table_add(evidence->wakers, caller_of(inquiry, row->other_stack));
        evidence->passes_on |= g_hash_table_contains(evidence->threads, GINT_TO_POINTER(row->other_thread));
        /* An unlock is often a tail call, and then leaves no frame. */
        if (hints_of(inquiry, row->other_stack).has_unlock || hints_of(inquiry, row->stack).has_lock_method)
            g_hash_table_add(inquiry->unlocked, GINT_TO_POINTER(row->stack));
    }
    ROWS_EACH (process, TABLE_RELEASES, row) {
        if (row->lock == NONE || row->other_stack == NONE)
            continue;
        struct evidence *evidence = evidence_of(inquiry, row->lock);
        evidence->releases += (double)row->releases.count;
        g_hash_table_add(evidence->releasers, caller_of(inquiry, row->other_stack));
    }
}

/* A queue's users also wait and then signal, but in one function, or in another than the one that woke them. */
static bool has_release_function(const struct evidence *evidence) {
    GHashTableIter at;
    g_hash_table_iter_init(&at, evidence->releasers);
    for (void *function; g_hash_table_iter_next(&at, &function, NULL);)
        if (g_hash_table_contains(evidence->wakers, function) && !g_hash_table_contains(evidence->waiters, function))
            return true;
    return false;
}

static enum lock_class decide(const struct inquiry *inquiry, const struct row *wait, int32_t object,
                              enum name_kind hint) {
    if (object == NONE) /* as for a wait that has never ended */
        return hint == NAME_LOCK ? LOCK_CLASS_UNKNOWN : LOCK_CLASS_NONE;
    const struct evidence *evidence = evidence_of(inquiry, object);
    bool is_given_back =
        evidence->looks > 0 && evidence->releases * 100 >= evidence->looks * INFERRED_LOCK_LEAST_RELEASES_PERCENT;
    /* Runtimes make events of a new semaphore each, which they call a lock and release as they free it. */
    if (wait->kind == KIND_SEMAPHORE && g_str_equal(inquiry->process->locks[object].origin, "allocated"))
        return !is_given_back ? LOCK_CLASS_NONE : evidence->passes_on ? LOCK_CLASS_INFERRED : LOCK_CLASS_UNKNOWN;
    if (hint == NAME_LOCK && g_hash_table_contains(inquiry->unlocked, GINT_TO_POINTER(wait->stack)))
        return LOCK_CLASS_INFERRED;
    if (is_given_back && ((wait->kind != KIND_CONDITION && hint != NAME_CONDITION) || has_release_function(evidence)))
        return LOCK_CLASS_INFERRED;
    /* Anything can be made of a futex. */
    return hint == NAME_LOCK || (wait->kind == KIND_FUTEX && !hint) ? LOCK_CLASS_UNKNOWN : LOCK_CLASS_NONE;
}

/* A cut's rows that have no thread keep only their two innermost frames. No key of a place is negative. */
static int64_t key_of_site(const struct process *process, int32_t stack) {
    int32_t parent = process->stacks[stack].parent;
    return ~((int64_t)process->stacks[stack].frame << 32 |
             (uint32_t)(parent == NONE ? NONE : process->stacks[parent].frame));
}

static void note_site(struct inquiry *inquiry, const struct row *wait, struct lock_verdict verdict) {
    const struct place added = {key_of_site(inquiry->process, wait->stack), .verdict = verdict};
    struct place *site = g_hash_table_lookup(inquiry->places, &added.key);
    if (!site)
        g_hash_table_add(inquiry->places, site = g_memdup2(&added, sizeof(added)));
    if (site->verdict.lock_class < verdict.lock_class)
        site->verdict = verdict;
    site->wait_ns += wait->waits.wait_ns;
    site->lock_ns += verdict.lock_class == LOCK_CLASS_INFERRED ? wait->waits.wait_ns : 0;
}

static GHashTable *classify_process(const struct view *view, const struct process *process) {
    g_autoptr(GHashTable) unlocked = g_hash_table_new(NULL, NULL);
    g_autofree struct evidence *objects = g_new0(struct evidence, process->lock_count + 1);
    struct inquiry inquiry = {view->profile->names,
                              view_name_list(view),
                              process,
                              g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                              unlocked,
                              objects};
    gather(&inquiry);
    ROWS_EACH (process, TABLE_WAITS, row) {
        struct place *place = kind_has_waker(row->kind) ? find_place(inquiry.places, row) : NULL;
        if (!place)
            continue;
        enum name_kind hint = hints_of(&inquiry, row->stack).outermost;
        place->verdict.has_locking_name = hint == NAME_LOCK;
        place->verdict.lock_class = decide(&inquiry, row, place->verdict.lock, hint);
        note_site(&inquiry, row, place->verdict);
    }
    for (struct evidence *evidence = objects; evidence < objects + process->lock_count; evidence++) {
        GHashTable *sets[] = {evidence->wakers, evidence->releasers, evidence->waiters, evidence->threads};
        for (size_t i = 0; evidence->wakers && i < G_N_ELEMENTS(sets); i++)
            g_hash_table_unref(sets[i]);
    }
    return inquiry.places;
}

/* By a process's id, its places. */
static void *classify_all(struct view *view) {
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    PROCESSES_EACH (view->profile, process)
        g_hash_table_insert(all, (void *)process->id, classify_process(view, process));
    return all;
}

struct lock_verdict lock_waits_classify(struct view *view, const struct process *process, const struct row *wait) {
    static const struct analysis analysis = {classify_all, (GDestroyNotify)g_hash_table_unref};
    if (kind_is_lock(wait->kind))
        return (struct lock_verdict){LOCK_CLASS_RECORDED, wait->lock, false};
    /* A cut leaves some waits without their stack, or their kind. */
    bool is_vague = wait->kind == KIND_OTHER && wait->thread == NONE;
    if (!kind_has_waker(wait->kind) && !is_vague)
        return (struct lock_verdict){LOCK_CLASS_NONE, NONE, false};
    GHashTable *places = g_hash_table_lookup(view_result(view_whole(view), &analysis), process->id);
    int64_t key = wait->thread == NONE ? key_of_site(process, wait->stack) : key_of(wait);
    const struct place *place = places ? g_hash_table_lookup(places, &key) : NULL;
    bool is_known = place && (!place->lock_ns || place->lock_ns >= place->wait_ns / 100 * SITE_OF_LOCK_LEAST_PERCENT);
    return is_known ? place->verdict : (struct lock_verdict){LOCK_CLASS_UNKNOWN, NONE, false};
}

/* By process, a GArray of rows. */
static void *select_all(struct view *view) {
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    PROCESSES_EACH (view->profile, process) {
        GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
        ROWS_EACH (process, TABLE_WAITS, wait) {
            struct lock_verdict verdict = lock_waits_classify(view, process, wait);
            struct row row = *wait;
            row.lock = verdict.lock;
            g_array_append_vals(rows, &row, verdict.lock_class >= LOCK_CLASS_INFERRED);
        }
        g_hash_table_insert(all, (void *)process, rows);
    }
    return all;
}

struct rows lock_waits_of(struct view *view, const struct process *process) {
    static const struct analysis analysis = {select_all, (GDestroyNotify)g_hash_table_unref};
    const GArray *rows = g_hash_table_lookup(view_result(view, &analysis), process);
    return (struct rows){(const void *)rows->data, rows->len};
}
