#include "analyzer/attach/session.h"

#include "analyzer/attach/inherited.h"
#include "analyzer/attach/obstacles.h"
#include "analyzer/attach/room.h"
#include "analyzer/attach/world.h"
#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/words.h"
#include "analyzer/launch/launch.h"
#include "analyzer/redirect/allocators.h"
#include "analyzer/redirect/instructions.h"
#include "analyzer/symbols/ranges.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { SCAN_US = 600000000, RETRY_US = 5000 };

void session_init(struct session *session, const struct attach_options *options) {
    *session =
        (struct session){options, .run_id = launch_make_run_id(), .ledger.fd = -1, .compared = g_string_new(NULL)};
    target_init(&session->target, options->pid);
}

void session_deinit(struct session *session) {
    target_deinit(&session->target);
    g_free(session->run_id);
    g_string_free(session->compared, TRUE);
    g_free(session->folder);
    g_free(session->ledger_path);
    g_clear_pointer(&session->watched, g_array_unref);
    close(session->ledger.fd);
}

/* An array of struct plan. */
static GPtrArray *make_plans(struct session *session) {
    struct target *target = &session->target;
    g_autoptr(GArray) pools = shapes_parse_pools(session->options->settings->allocators, NULL);
    g_autoptr(GArray) modules = target_list_modules(target);
    GPtrArray *plans = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    struct planner planner;
    planner_init(&planner, &session->options->symbols, pools, true);
    ARRAY_EACH (const struct remote_module, modules, module) {
        g_autoptr(GArray) inside = ranges_create();
        bool is_program = target->program_entry - module->start < module->end - module->start;
        struct plan *plan =
            planner_plan(&planner, &(struct planned_module){module->elf, module->path, is_program, inside});
        plan->bias = module->bias;
        if (!functions_are_of(module->elf, "libprof"))
            instructions_find_compared(module->elf, compared);
        g_ptr_array_add(plans, plan);
        ARRAY_EACH (const struct range, inside, range)
            ranges_add(target->allocator, module->bias + range->start, MIN(module->bias + range->end, module->end), 0);
    }
    ranges_sort(target->allocator);
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(compared, NULL);
    g_autofree char *list = g_strjoinv(" ", names);
    g_string_printf(session->compared, " %s ", list);
    planner_warn(&planner);
    planner_deinit(&planner);
    return plans;
}

/* As the process sees it; NULL for the usual one. A container may have no /dev/shm. */
static char *choose_folder(struct session *session, long user) {
    const char *chosen = launch_settings_get(session->options->settings, SETTING_LEDGER_DIR);
    g_autofree char *usual = g_strdup_printf("/proc/%d/root/dev/shm", session->target.tid);
    if (chosen)
        return g_canonicalize_filename(chosen, NULL);
    return access(usual, W_OK) == 0 ? NULL : g_strdup_printf("/tmp/libprof-%ld", user);
}

static void add_variable(GString *variables, const char *name, const char *value) {
    if (value)
        g_string_append_printf(variables, "%s%s%c", name, value, '\0');
}

static bool name_output(struct session *session, const char *program, const char *status, GError **error) {
    struct output_name *name = &session->output;
    bool is_inside = naming_init(name, launch_settings_get(session->options->settings, SETTING_OUTPUT), program,
                                 (int)proc_status_number(status, "NStgid", 10) ?: session->target.pid,
                                 (uint64_t)g_get_real_time() * 1000);
    name->naming |= NAMING_FIRST_PROCESS;
    g_strlcpy(name->id, session->run_id, sizeof(name->id));
    return is_inside || error_set(error, "cannot write its profile to %s: a folder on the way is a link", name->path);
}

/* Of two values, the library takes the first. The analyzer keeps the time itself. */
static struct attach_start *describe(struct session *session, GError **error) {
    const struct target *target = &session->target;
    g_autofree struct attach_start *start = g_new0(struct attach_start, 1);
    size_t size = 0;
    g_autofree char *command = proc_read(target->pid, target->tid, "cmdline", &size) ?: g_strdup("");
    while (size > 1 && !command[size - 1] && !command[size - 2]) /* a title that has been set is padded */
        size--;
    memcpy(start->command, command, start->command_bytes = MIN(size, sizeof(start->command) - 1));
    g_autofree char *first =
        g_strndup(command, g_file_test(command, G_FILE_TEST_EXISTS) ? size : strcspn(command, " :"));
    g_strlcpy(start->program, words_base_name(first), sizeof(start->program));
    g_autofree char *status = proc_read(target->pid, target->tid, "status", NULL);
    if (!name_output(session, start->program, status, error))
        return NULL;
    g_autofree char *output = naming_escape(session->output.path);
    g_autofree char *folder = choose_folder(session, proc_status_user(status));
    g_autoptr(GString) variables = g_string_new(NULL);
    g_autoptr(GPtrArray) chosen = launch_settings_variables(session->options->settings);
    add_variable(variables, "LIBPROF_RUN=", session->run_id);
    add_variable(variables, "LIBPROF_OUTPUT=", output);
    add_variable(variables, "LIBPROF_LEDGER_DIR=", folder);
    add_variable(variables, "LIBPROF_CHILDREN=", "0");
    add_variable(variables, "LIBPROF_DELAY=", "0");
    add_variable(variables, "LIBPROF_DURATION=", "0");
    POINTERS_EACH (const char, chosen, variable)
        add_variable(variables, "", variable);
    memcpy(start->variables, variables->str, MIN(variables->len, sizeof(start->variables) - 2));
    return g_steal_pointer(&start);
}

/* The path of the ledger that the process has mapped, for the caller to free; or NULL. */
static char *find_ledger(const struct target *target, int inner_pid) {
    g_autoptr(GArray) maps = proc_read_maps(target->pid, target->tid);
    if (!maps)
        return NULL;
    g_autofree char *pattern = g_strdup_printf("^/.*/%d-[0-9a-f]+\\" LEDGER_SUFFIX "$", inner_pid);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    ARRAY_EACH (const struct proc_mapping, maps, mapping)
        if (g_regex_match(regex, mapping->path, 0, NULL))
            return g_strdup(mapping->path);
    return NULL;
}

/* The path is the process's word, so the file must be its user's. */
static bool open_ledger(struct session *session, GError **error) {
    const struct target *target = &session->target;
    g_autofree char *status = proc_read(target->pid, target->tid, "status", NULL);
    g_autofree char *path = find_ledger(target, (int)proc_status_number(status, "NStgid", 10) ?: target->pid);
    g_autofree char *in_its_root = path ? g_strdup_printf("/proc/%d/root%s", target->tid, path) : NULL;
    const char *const paths[] = {path, in_its_root};
    for (size_t i = 0; path && i < G_N_ELEMENTS(paths) && !session->ledger_path; i++) {
        if (ledger_file_open_of(proc_status_user(status), AT_FDCWD, paths[i], &session->ledger) != 0)
            continue;
        g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", session->ledger.fd);
        int fd = open(again, O_RDWR | O_CLOEXEC);
        close(session->ledger.fd);
        session->ledger.fd = fd;
        session->ledger_path = g_strdup(paths[i]);
        session->folder = g_path_get_dirname(paths[i]);
    }
    session->ledger.fd = session->ledger_path ? session->ledger.fd : -1;
    return session->ledger.fd >= 0 ||
           error_set(error, "it has nowhere to keep a ledger; give --ledger-dir a folder that it can write to");
}

static bool request_stopped(struct session *session, enum attach_step step, GError **error) {
    return world_request(&session->target, step, error) != ATTACH_FAILED;
}

static bool request(struct session *session, enum attach_step step, GError **error) {
    g_auto(Borrowed) borrowed = {0};
    if (!borrow_begin(&borrowed, &session->target, ERRAND_GLIBC, error))
        return false;
    library_request(&borrowed, step, session->compared->str, 1, step == ATTACH_BIND ? session->compared->len + 1 : 0);
    if (step == ATTACH_BIND)
        session->watched = inherited_hand_over(&borrowed);
    return borrow_check(&borrowed, error);
}

static bool start_image(struct session *session, const GPtrArray *plans, GError **error) {
    g_auto(Borrowed) borrowed = {0};
    g_autofree struct attach_start *start = describe(session, error);
    if (!start || !borrow_begin(&borrowed, &session->target, ERRAND_GLIBC, error))
        return false;
    POINTERS_EACH (struct plan, plans, plan)
        if (plan->count)
            library_request(&borrowed, ATTACH_PLAN, plan, plan_bytes(plan), 1);
    session->has_started = true;
    long result = library_request(&borrowed, ATTACH_START, start, sizeof(*start), 1);
    return borrow_check(&borrowed, error) &&
           (result == ATTACH_DONE ? open_ledger(session, error)
                                  : error_set(error, "it has no memory for the profile's tables"));
}

bool session_start(struct session *session, GError **error) {
    if (!obstacles_check(&session->target,
                         session->options->trusts_seccomp ? VISIT_ATTACH_TRUSTING_SECCOMP : VISIT_ATTACH, error))
        return false;
    g_autoptr(GPtrArray) plans = make_plans(session);
    long state = world_request(&session->target, ATTACH_STATE, error);
    if (state == ATTACH_PRELOADED)
        return error_set(error, "it runs under libprof already; read it with analyzer --pid %d --duration TIME",
                         session->target.pid);
    /* What is left of an attach whose analyzer was killed. */
    if (state > ATTACH_IDLE &&
        !(request(session, ATTACH_STOP, error) && request_stopped(session, ATTACH_RELEASE, error)))
        return false;
    return state >= 0 && start_image(session, plans, error) && request_stopped(session, ATTACH_PATCH, error) &&
           request(session, ATTACH_BIND, error);
}

static bool is_running(struct session *session) {
    struct ledger_file *ledger = &session->ledger;
    ledger->live = ledger->fd >= 0 && flock(ledger->fd, LOCK_SH | LOCK_NB) != 0;
    flock(ledger->fd, LOCK_UN);
    return pread(ledger->fd, &ledger->header, sizeof(ledger->header), 0) == sizeof(ledger->header) && ledger->live;
}

bool session_goes_on(struct session *session) {
    tracee_tend(&session->target);
    if (session->watched && is_running(session) && !session->ledger.header.written)
        inherited_watch(session->watched, &session->target, session->ledger.fd);
    return is_running(session);
}

static bool scan(struct session *session, GError **error) {
    g_autoptr(Snapshot) snapshot = snapshot_of_process(session->target.pid, NULL);
    if ((snapshot && !room_check(session->target.pid, snapshot, error)) ||
        !request_stopped(session, ATTACH_SCAN, error))
        return false;
    for (int64_t end_us = g_get_monotonic_time() + SCAN_US;
         session_goes_on(session) && session->ledger.header.leak_scan == SCAN_BUSY && g_get_monotonic_time() < end_us;)
        g_usleep(RETRY_US);
    return true;
}

void session_stop(struct session *session) {
    g_autoptr(GError) error = NULL;
    if (session->ledger.fd >= 0 && !session_goes_on(session))
        return;
    if (session->watched && session->ledger.header.settings.events & EVENT_LEAKS && !scan(session, &error))
        error_print("warning: pid %d was not scanned for leaks: %s", session->target.pid, error->message);
    g_clear_error(&error);
    if ((!request(session, ATTACH_STOP, &error) || !request_stopped(session, ATTACH_RELEASE, &error)) &&
        is_running(session))
        error_print("warning: pid %d keeps libprof's tables until the next attach: %s", session->target.pid,
                    error->message);
}
