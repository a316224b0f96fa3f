#include "analyzer/derive/tree.h"

#include "analyzer/base/quantity.h"
#include "analyzer/derive/peaks.h"

#define MOST_BYTES (INT64_C(1) << 50)

enum { PEAK_PER_TIE = 100 };

/* A process image, as far as its profile and the polls know it. Either may be NULL. */
struct image {
    struct process *process;
    const struct tree_member *member;
    int64_t faults_before; /* its process's, in earlier images */
    bool is_parent;
};

static int64_t end_unix_ns(const struct process *process) {
    return quantity_add(process->start_unix_ns, process->duration_ns);
}

static int64_t faulted_bytes(const struct process *process, int64_t faults_before) {
    double bytes = (double)MAX(process->usage.faults - faults_before, 0) * (double)process->usage.page_bytes;
    return (int64_t)MIN(bytes, (double)MOST_BYTES);
}

/* Of the images with one pid, polls belong to the one that was running then. */
static void match_member(GArray *images, GHashTable *by_pid, const struct tree_member *member) {
    const GArray *places = g_hash_table_lookup(by_pid, &member->pid);
    for (unsigned i = places ? places->len : 0; i-- > 0;) {
        struct image *image = &g_array_index(images, struct image, g_array_index(places, unsigned, i));
        if (!image->member && image->process->start_unix_ns <= member->last_unix_ns) {
            /* One that was killed is dated by its last sign of life. */
            if (member->first_unix_ns > end_unix_ns(image->process) && !process_died_unseen(image->process))
                break;
            image->member = member;
            return;
        }
    }
    g_array_append_vals(images, &(struct image){.member = member}, 1);
}

static GArray *list_images(const struct profile *profile, const struct process *holder) {
    GArray *images = g_array_new(FALSE, FALSE, sizeof(struct image));
    g_autoptr(GHashTable) by_pid =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        g_hash_table_add(parents, (void *)process->forked_from);
    PROCESSES_EACH (profile, process) {
        if (process->run != holder->run)
            continue;
        GArray *places = g_hash_table_lookup(by_pid, &process->pid);
        if (!places)
            g_hash_table_insert(by_pid, &process->pid, places = g_array_new(FALSE, FALSE, sizeof(unsigned)));
        const struct process *earlier =
            places->len ? g_array_index(images, struct image, g_array_index(places, unsigned, places->len - 1)).process
                        : NULL;
        struct image image = {process, NULL,
                              earlier && g_str_equal(earlier->ending.kind, "exec") ? earlier->usage.faults : 0,
                              g_hash_table_contains(parents, process->id)};
        g_array_append_val(places, images->len);
        g_array_append_val(images, image);
    }
    ARRAY_EACH (const struct tree_member, holder->tree.members, member)
        match_member(images, by_pid, member);
    return images;
}

/* The peak of its RSS, less libprof's own as far as that is known. */
static int64_t resident_bytes(const struct image *image) {
    const struct process *process = image->process;
    if (process && process->peaks.resident_bytes)
        return process->peaks.resident_bytes;
    int64_t polled_bytes =
        image->member ? MAX(image->member->peak_rss_bytes - image->member->look_profiler_bytes, 0) : 0;
    return MAX(polled_bytes, process ? process->usage.rss_bytes : 0);
}

/* A process that was killed could not read its last peak, but a poll may have. */
static void credit_polled_peak(const struct image *image) {
    struct process *process = image->process;
    if (!process || !image->member || process->usage.page_bytes || !process->point_count)
        return;
    int64_t ours_bytes =
        MAX(image->member->look_profiler_bytes, process->points[process->point_count - 1].profiler_bytes);
    peaks_raise_resident(process, image->member->peak_rss_bytes - ours_bytes);
}

/* The most that it can have added to the run's memory, by its own figures. A child adds only the pages that it faulted
 * in, or the huge ones by which it outgrew its parent. A parent that writes leaves the old pages to its children. */
static int64_t crude_bytes(const struct profile *profile, const struct image *image) {
    const struct process *process = image->process;
    const struct tree_member *member = image->member;
    int64_t bytes = resident_bytes(image);
    if (!process) /* mostly a child on its way to exec, or a scan's copy; what it shares is in its parent's figure */
        return MIN(bytes, MAX(bytes - member->inherited_bytes, 0) + member->own_bytes + member->most_bytes);
    if (!process->usage.page_bytes)
        return bytes;
    int64_t fresh_bytes = faulted_bytes(process, image->faults_before);
    const struct process *parent = g_hash_table_lookup(profile->process_by_id, process->forked_from);
    int64_t least_bytes = parent ? MAX(bytes - parent->peaks.resident_bytes, 0) : bytes;
    return CLAMP(fresh_bytes, least_bytes, image->is_parent ? 2 * bytes : bytes);
}

/* The most that it can have had of its own from its last look to its end. */
static int64_t unlooked_bytes(const struct profile *profile, const struct image *image) {
    const struct tree_member *member = image->member;
    if (!member)
        return crude_bytes(profile, image);
    if (!image->process || image->process->attached)
        return member->most_bytes;
    int64_t peak_bytes = resident_bytes(image), late_bytes = faulted_bytes(image->process, member->faults);
    if (peak_bytes + member->look_profiler_bytes > member->peak_rss_bytes + member->peak_rss_bytes / PEAK_PER_TIE)
        late_bytes = MAX(late_bytes, peak_bytes + member->look_profiler_bytes - member->rss_bytes);
    int64_t crude = crude_bytes(profile, image);
    bool may_copy = image->is_parent || *image->process->forked_from;
    return MIN(member->most_bytes + late_bytes, may_copy ? crude : MAX(crude - member->look_shared_bytes, 0));
}

struct change {
    int64_t unix_ns, bytes;
};

static void add_stretch(GArray *changes, int64_t from_unix_ns, int64_t to_unix_ns, int64_t bytes) {
    if (from_unix_ns < to_unix_ns)
        g_array_append_vals(changes, (struct change[]){{from_unix_ns, bytes}, {to_unix_ns, -bytes}}, 2);
}

/* At one time, falls come first. */
static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return quantity_descending(b->unix_ns, a->unix_ns) ?: quantity_descending(b->bytes, a->bytes);
}

/* The steps bound each process up to its last look, and the rest of its life is added here. */
static int64_t most_bytes(const struct profile *profile, const struct tree_record *record, const GArray *images) {
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    int64_t from_unix_ns = 0;
    ARRAY_EACH (const struct tree_step, record->steps, step) {
        add_stretch(changes, from_unix_ns, step->end_unix_ns, step->most_bytes);
        from_unix_ns = step->end_unix_ns;
    }
    add_stretch(changes, from_unix_ns, INT64_MAX, record->last_shared_bytes);
    ARRAY_EACH (const struct image, images, image) {
        const struct tree_member *member = image->member;
        int64_t start_unix_ns = image->process ? image->process->start_unix_ns : member->first_unix_ns;
        from_unix_ns = member && member->look_unix_ns ? member->look_unix_ns : start_unix_ns;
        int64_t to_unix_ns = MAX(image->process ? end_unix_ns(image->process) : 0, member ? member->last_unix_ns : 0);
        add_stretch(changes, from_unix_ns, MAX(to_unix_ns, quantity_add(from_unix_ns, 1)),
                    unlooked_bytes(profile, image));
    }
    g_array_sort(changes, compare_changes);
    double level = 0, most = 0;
    ARRAY_EACH (const struct change, changes, change) {
        level += (double)change->bytes;
        most = MAX(most, level);
    }
    return (int64_t)MIN(most, (double)MOST_BYTES);
}

/* The run had at least all of one process's anonymous memory, whose peak the kernel keeps, and its share of files. */
static int64_t least_bytes(const struct image *image) {
    const struct process *process = image->process;
    int64_t file_bytes = 0;
    if (!process || process->attached || !process->peaks.resident_bytes)
        return 0;
    for (size_t i = 0; i < process->point_count; i++) {
        const struct point *point = &process->points[i];
        file_bytes = MAX(file_bytes, MIN(point->program_file_bytes, point->file_bytes - process->profiler_code_bytes));
    }
    int64_t file_pss_bytes = image->member ? MIN(image->member->look_file_pss_bytes, file_bytes) : 0;
    return MAX(process->peaks.resident_bytes - file_bytes, 0) + file_pss_bytes;
}

static bool was_at_peak(const struct tree_record *record, const struct tree_member *member) {
    return member && member->first_unix_ns <= record->unix_ns && record->unix_ns <= member->look_unix_ns;
}

static struct tree_peak find_peak(const struct profile *profile, const struct tree_record *record,
                                  const GArray *images) {
    struct tree_peak peak = {.bytes = record->pss_bytes};
    int64_t together_bytes = record->pss_bytes;
    ARRAY_EACH (const struct image, images, image) {
        const struct tree_member *member = image->member;
        peak.bytes = MAX(peak.bytes, least_bytes(image));
        peak.crude_bytes = MIN(peak.crude_bytes + crude_bytes(profile, image), MOST_BYTES);
        if (was_at_peak(record, member))
            together_bytes = MIN(
                together_bytes + MAX(resident_bytes(image) - member->own_bytes - member->shared_bytes, 0), MOST_BYTES);
    }
    peak.crude_bytes = MAX(peak.crude_bytes, peak.bytes);
    peak.most_bytes = CLAMP(most_bytes(profile, record, images), peak.bytes, peak.crude_bytes);
    peak.usual_bytes = MIN(MAX(peak.most_bytes, together_bytes) + record->outside_bytes, peak.crude_bytes);
    return peak;
}

/* Where the kernel's peak of one process is above every look, what the look missed was that process's own. */
static void set_sharing(const struct tree_record *record, const struct image *image) {
    const struct tree_member *member = image->member;
    if (!image->process || !member || !member->pss_bytes)
        return;
    bool is_above = least_bytes(image) > record->pss_bytes + record->pss_bytes / PEAK_PER_TIE;
    int64_t missed_bytes = is_above ? MAX(resident_bytes(image) - member->own_bytes - member->shared_bytes, 0) : 0;
    image->process->sharing = (struct tree_share){true, member->own_bytes + missed_bytes, member->shared_bytes,
                                                  member->pss_bytes + missed_bytes};
}

static void derive_run(const struct profile *profile, const struct process *holder) {
    g_autoptr(GArray) images = list_images(profile, holder);
    struct process *command = NULL; /* the last image of the first process */
    int64_t count = 0;
    ARRAY_EACH (const struct image, images, image) {
        credit_polled_peak(image);
        set_sharing(&holder->tree, image);
        count += image->process != NULL;
        if (image->process && (!command || image->process->pid == command->pid))
            command = image->process;
    }
    if (!command || count < holder->tree.profiles)
        return;
    command->tree_peak = find_peak(profile, &holder->tree, images);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    peaks_add_row(rows, process_add_marker(command, "[whole run]"), command->tree_peak.bytes);
    process_set_rows(command, TABLE_TREE_PEAK, rows);
}

void tree_derive(const struct profile *profile) {
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (profile, process)
        if (process->tree.members && g_hash_table_add(runs, (void *)process->run))
            derive_run(profile, process);
}
