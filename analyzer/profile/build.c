#include "analyzer/profile/build.h"

#include "analyzer/base/map.h"
#include "analyzer/base/words.h"

#include <string.h>

struct module_entry {
    struct module module;
    UT_hash_handle hh;
};

static struct profile *create_empty(const struct profile *facts) {
    struct profile *profile = g_rc_box_dup(sizeof(*facts), (void *)facts);
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    profile->warnings = g_ptr_array_new_with_free_func(g_free);
    profile->process_by_id = g_hash_table_new(NULL, NULL);
    profile->modules = NULL;
    return profile;
}

struct profile *profile_create(struct names *names, GDestroyNotify destroy_names) {
    return create_empty(&(struct profile){
        .partners = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy),
        .unprofiled = g_array_new(FALSE, FALSE, sizeof(struct unprofiled)),
        .interpreters = g_hash_table_new(NULL, NULL),
        .names = names,
        .destroy_names = destroy_names,
    });
}

struct profile *profile_create_like(const struct profile *model) {
    struct profile *profile = create_empty(model);
    profile->owner = g_rc_box_acquire((void *)model);
    POINTERS_EACH (const char, model->warnings, warning)
        g_ptr_array_add(profile->warnings, g_strdup(warning));
    return profile;
}

static void clear_profile(void *data) {
    struct profile *profile = data;
    g_ptr_array_unref(profile->processes);
    g_ptr_array_unref(profile->warnings);
    g_hash_table_unref(profile->process_by_id);
    if (profile->owner) {
        g_rc_box_release_full((void *)profile->owner, clear_profile);
        return;
    }
    g_ptr_array_unref(profile->partners);
    g_array_unref(profile->unprofiled);
    g_hash_table_unref(profile->interpreters);
    MAP_DESTROY(profile->modules, g_free);
    profile->destroy_names(profile->names);
}

void profile_destroy(struct profile *profile) {
    if (profile)
        g_rc_box_release_full(profile, clear_profile);
}

static bool has_saved_names(const struct process *process) {
    for (size_t i = 0; i < process->frame_count; i++)
        if (process->frames[i].saved_names)
            return true;
    return false;
}

static bool supersedes(const struct process *process, const struct process *old) {
    if (process->duration_ns != old->duration_ns)
        return process->duration_ns > old->duration_ns;
    return has_saved_names(process) && !has_saved_names(old);
}

void profile_add_process(struct profile *profile, struct process *process) {
    struct process *old = g_hash_table_lookup(profile->process_by_id, process->id);
    if (old && !supersedes(process, old)) {
        process_destroy(process);
        return;
    }
    if (old)
        g_ptr_array_remove_fast(profile->processes, old);
    g_ptr_array_add(profile->processes, process);
    g_hash_table_insert(profile->process_by_id, (void *)process->id, process);
}

void profile_remove_process(struct profile *profile, unsigned index) {
    const struct process *process = profile->processes->pdata[index];
    g_hash_table_remove(profile->process_by_id, process->id);
    g_ptr_array_remove_index(profile->processes, index);
}

GPtrArray *profile_take_processes(struct profile *profile) {
    GPtrArray *processes = profile->processes;
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    g_hash_table_remove_all(profile->process_by_id);
    g_ptr_array_set_size(profile->partners, 0);
    g_ptr_array_set_size(profile->warnings, 0);
    memset(profile->column_sums, 0, sizeof(profile->column_sums));
    return processes;
}

void profile_set_aside(struct profile *profile, unsigned index) {
    struct process *process = g_ptr_array_steal_index(profile->processes, index);
    g_hash_table_remove(profile->process_by_id, process->id);
    g_ptr_array_add(profile->partners, process);
}

static int compare_starts(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return quantity_descending(b->start_unix_ns, a->start_unix_ns) ?: strcmp(a->id, b->id);
}

void profile_sort(struct profile *profile) {
    g_ptr_array_sort(profile->processes, compare_starts);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* by run */
    PROCESSES_EACH (profile, process) {
        const struct process *first = g_hash_table_lookup(firsts, process->run);
        if (first)
            process->offset_ns = CLAMP(process->start_monotonic_ns - first->start_monotonic_ns, 0, PROFILE_MAX_TIME_NS);
        else
            g_hash_table_insert(firsts, (void *)process->run, process);
    }
}

const struct module *profile_intern_module(struct profile *profile, const struct module *module) {
    struct module_entry *kept;
    HASH_FIND(hh, profile->modules, module, sizeof(*module), kept);
    if (!kept) {
        kept = g_new0(struct module_entry, 1);
        kept->module = *module;
        HASH_ADD(hh, profile->modules, module, sizeof(*module), kept);
    }
    return &kept->module;
}

void profile_warn(struct profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(profile->warnings, words_printable(warning));
}
