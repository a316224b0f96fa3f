#include "analyzer/serve/fleet.h"

#include "analyzer/base/proc.h"
#include "analyzer/base/words.h"
#include "analyzer/ledger/scan.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>

enum { READINGS_PER_TIDYING = 4096, JIT_READINGS_PER_TIDYING = 4, KEPT_BYTES = 16 << 20 };
enum { GROWTH = 16 }; /* the page, which takes most, needs 12 to 15 times the size of its ledgers */

static void destroy_member(void *data) {
    struct member *member = data;
    g_free(member->image);
    g_free(member->run);
    g_free(member->program);
    g_clear_pointer(&member->counters, g_hash_table_unref);
    g_free(member);
}

static GHashTable *create_members(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, destroy_member);
}

void fleet_init(struct fleet *fleet, const struct fleet_options *options) {
    /* Each reading needs as much as the last, and fresh pages cost a fault each. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 2);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    *fleet = (struct fleet){*options, create_members(),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tree_destroy),
                            .profile = input_create(options->input)};
    snapshot_set_allowance(&fleet->allowance);
}

/* A delta leaves room to answer a request like itself. */
void fleet_begin(struct fleet *fleet, size_t held_bytes, bool will_hold) {
    fleet->room_bytes = (fleet->options.most_bytes - MIN(held_bytes, fleet->options.most_bytes)) / (GROWTH + will_hold);
    fleet->allowance.was_short = false;
}

void fleet_deinit(struct fleet *fleet) {
    snapshot_set_allowance(NULL);
    g_hash_table_unref(fleet->members);
    g_hash_table_unref(fleet->trees);
    profile_destroy(fleet->profile);
}

struct roll {
    struct fleet *fleet;
    GHashTable *present;
};

static void add_member(struct roll *roll, int pid, const char *image) {
    struct member *member = g_hash_table_lookup(roll->fleet->members, GINT_TO_POINTER(pid));
    if (g_hash_table_contains(roll->present, GINT_TO_POINTER(pid)))
        return;
    g_hash_table_steal(roll->fleet->members, GINT_TO_POINTER(pid));
    member = member ?: g_memdup2(&(struct member){.pid = pid}, sizeof(*member));
    g_hash_table_insert(roll->present, GINT_TO_POINTER(pid), member);
    member->is_away = false;
    if (g_strcmp0(member->image, image) == 0)
        return;
    g_clear_pointer(&member->program, g_free);
    g_free(member->image);
    member->image = g_strdup(image);
}

static bool is_of_run(const struct fleet *fleet, const struct ledger_header *header) {
    return !fleet->options.run || strncmp(header->run, fleet->options.run, sizeof(header->run)) == 0;
}

static void visit_ledger(const struct scanned_ledger *ledger, void *data) {
    struct roll *roll = data;
    const struct ledger_header *header = &ledger->file.header;
    if (!ledger->foreign && ledger->file.live && !ledger->file.refusal && header->pid > 0 &&
        is_of_run(roll->fleet, header))
        add_member(roll, header->pid, ledger->name);
}

static gboolean keep_if_alive(void *pid, void *member, void *present) {
    ((struct member *)member)->is_away = true;
    return kill(GPOINTER_TO_INT(pid), 0) == 0 && g_hash_table_insert(present, pid, member);
}

static void call_roll(struct fleet *fleet) {
    struct roll roll = {fleet, create_members()};
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", fleet->options.pid),
                    *program = g_file_read_link(link, NULL);
    if (fleet->options.pid)
        add_member(&roll, fleet->options.pid, program);
    else if (fleet->options.ledger_dir)
        scan_folder(fleet->options.ledger_dir, visit_ledger, &roll);
    else
        scan_usual_folders(visit_ledger, &roll);
    g_hash_table_foreach_steal(fleet->members, keep_if_alive, roll.present);
    g_hash_table_unref(fleet->members);
    fleet->members = roll.present;
}

static int compare_pids(const void *left, const void *right) {
    return quantity_descending((*(struct member *const *)right)->pid, (*(struct member *const *)left)->pid);
}

/* One that is too large to read goes by the kernel's name for it, so that it keeps no other from being found. */
static bool identify(struct fleet *fleet, struct member *member) {
    const struct input_options *input = fleet->options.input;
    if (member->program || fleet_read_member(fleet, member))
        return true;
    if (!fleet->allowance.was_short || input->process || input->ignore_process)
        return false;
    g_autofree char *name = proc_read(member->pid, member->pid, "comm", NULL);
    fleet->allowance.was_short = false;
    return (member->program = name ? words_printable(g_strchomp(name)) : NULL);
}

GPtrArray *fleet_list(struct fleet *fleet, int pid, GError **error) {
    const struct member *known = g_hash_table_lookup(fleet->members, GINT_TO_POINTER(pid));
    if (!known || known->is_away || known->is_left_out)
        call_roll(fleet);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    GHashTableIter at;
    g_hash_table_iter_init(&at, fleet->members);
    for (void *value; g_hash_table_iter_next(&at, NULL, &value);) {
        struct member *member = value;
        if ((!pid || member->pid == pid) && !member->is_away && identify(fleet, member) && !member->is_left_out)
            g_ptr_array_add(list, member);
    }
    g_ptr_array_sort(list, compare_pids);
    if (!pid || list->len)
        return g_steal_pointer(&list);
    g_set_error(error, G_FILE_ERROR, FLEET_NOT_FOUND, "pid %d is not served here; /targets lists those that are", pid);
    return NULL;
}

GPtrArray *fleet_capture(struct fleet *fleet, const GPtrArray *members) {
    GPtrArray *captured = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_destroy);
    fleet->allowance.left_bytes = fleet->room_bytes;
    POINTERS_EACH (const struct member, members, member) {
        g_autoptr(Snapshot) snapshot = snapshot_of_now(member->pid, NULL);
        if (snapshot && is_of_run(fleet, snapshot->view.header)) /* its pid may have been used again */
            g_ptr_array_add(captured, g_steal_pointer(&snapshot));
    }
    return captured;
}

/* Each reading of a JIT's names keeps a copy of them. */
static GPtrArray *take_processes(struct fleet *fleet) {
    PROCESSES_EACH (fleet->profile, process)
        fleet->readings += process->name_cache->jit ? READINGS_PER_TIDYING / JIT_READINGS_PER_TIDYING : 0;
    return input_take_processes(fleet->profile);
}

GPtrArray *fleet_read(struct fleet *fleet, const GPtrArray *captured) {
    GPtrArray *replaced = take_processes(fleet);
    for (unsigned i = 0; i < captured->len; i++, fleet->readings++)
        input_read_snapshot(fleet->profile, captured->pdata[i], NULL);
    input_finish(fleet->profile);
    return replaced;
}

const struct process *fleet_read_member(struct fleet *fleet, struct member *member) {
    g_autoptr(GPtrArray) captured = fleet_capture(fleet, &(GPtrArray){(void **)&member, 1});
    g_ptr_array_unref(fleet_read(fleet, captured));
    if (!fleet->profile->processes->len)
        return NULL;
    const struct process *process = fleet->profile->processes->pdata[0];
    g_free(member->program);
    member->program = g_strdup(process->program);
    g_free(member->run);
    member->run = g_strdup(process->run);
    member->is_left_out = !input_keeps_process(fleet->options.input, process);
    return member->is_left_out ? NULL : process;
}

int64_t fleet_peak_pss_bytes(struct fleet *fleet, const struct member *member) {
    struct tree *tree = g_hash_table_lookup(fleet->trees, member->run);
    if (!tree &&
        (tree = tree_create(TREE_OF_SERVE, fleet->options.ledger_dir ?: g_getenv("LIBPROF_LEDGER_DIR"), member->run)))
        g_hash_table_insert(fleet->trees, g_strdup(member->run), tree);
    if (!tree)
        return 0;
    tree_add(tree, member->pid);
    tree_tick(tree);
    return tree_peak_bytes(tree);
}

static gboolean tick_or_drop(void *run G_GNUC_UNUSED, void *tree, void *unused G_GNUC_UNUSED) {
    tree_tick(tree);
    return tree_is_empty(tree);
}

/* The more trees there are, the more seldom each is polled. */
void fleet_watch(struct fleet *fleet) {
    if (++fleet->ticks < g_hash_table_size(fleet->trees))
        return;
    fleet->ticks = 0;
    g_hash_table_foreach_remove(fleet->trees, tick_or_drop, NULL);
}

struct view *fleet_view(const struct fleet *fleet, const struct profile *profile) {
    struct view *view = view_create(profile, fleet->options.view);
    view->options.fixed_wrappers = true;
    return view;
}

void fleet_tidy(struct fleet *fleet) {
    g_ptr_array_unref(take_processes(fleet));
    if (fleet->readings < READINGS_PER_TIDYING)
        return;
    fleet->readings = 0;
    call_roll(fleet);
    profile_destroy(fleet->profile);
    words_forget();
    malloc_trim(0);
    fleet->profile = input_create(fleet->options.input);
}
