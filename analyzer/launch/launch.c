#include "analyzer/launch/launch.h"

#include "analyzer/base/error.h"
#include "analyzer/base/memory.h"
#include "analyzer/launch/child.h"
#include "analyzer/launch/inspect.h"
#include "analyzer/launch/outputs.h"
#include "analyzer/ledger/recover.h"
#include "analyzer/ledger/snapshot.h"

#include <errno.h>
#include <time.h>

char *launch_make_run_id(void) {
    return g_strdup_printf("%08x%08x%08x%08x", g_random_int(), g_random_int(), g_random_int(), g_random_int());
}

struct running {
    struct child *child;
    struct plan_server *plans;
};

/* The analyzer's end would kill the command, and its profile would not be written. */
static void see_out(void *data) {
    const struct running *running = data;
    if (running->plans)
        plan_server_give_up(running->plans);
    child_wait(running->child, NULL, NULL, NULL);
}

bool launch_run(struct launch *launch, const struct launch_settings *settings, char **command, GError **error) {
    launch->failure = LAUNCH_FAILED;
    const char *output = launch_settings_get(settings, SETTING_OUTPUT);
    const char *run_id = launch->run_id = launch->run_id ?: launch_make_run_id();
    if (!outputs_prepare(output, error))
        return false;
    bool is_foreign = false;
    launch->obstacle = inspect_command(command[0], &is_foreign);
    g_auto(GStrv) environment = is_foreign ? g_get_environ() : launch_settings_environment(settings, run_id, error);
    if (!environment)
        return false;
    if (launch->obstacle)
        error_print("warning: %s", launch->obstacle);

    g_autoptr(GArray) pools = shapes_parse_pools(settings->allocators, NULL);
    struct plan_server *plans = is_foreign ? NULL : plan_server_create(run_id, &launch->symbols, pools);
    if (plans)
        environment = g_environ_setenv(environment, PLAN_VARIABLE, plan_server_variable(plans), TRUE);
    else if (pools->len)
        error_print("warning: --allocator is ignored: functions are redirected on x86-64 only");

    int64_t start_unix_s = time(NULL);
    g_autoptr(Tree) tree = tree_create(TREE_OF_RUN, launch_settings_get(settings, SETTING_LEDGER_DIR), run_id);
    if (tree)
        tree_heed_question(tree, launch_settings_get(settings, SETTING_FOR));
    struct child child = {0};
    if (launch->orphans)
        orphans_adopt(launch->orphans, &child);
    int failure = child_start(&child, command, environment);
    if (failure) {
        g_clear_pointer(&plans, plan_server_destroy);
        child_release(&child);
        if (failure > 0)
            launch->failure = failure == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_CANNOT_EXECUTE;
        return error_set(error, "cannot run %s: %s", command[0], g_strerror(ABS(failure)));
    }
    launch->failure = 0;
    struct running running = {&child, plans};
    MemoryGuard guard;
    memory_guard_init(&guard, see_out, &running);
    int64_t hertz = launch_settings_wall_hertz(settings);
    g_autoptr(Sampler) sampler =
        hertz ? sampler_create(launch_settings_get(settings, SETTING_LEDGER_DIR), run_id, hertz) : NULL;
    if (tree)
        tree_add(tree, child.pid);
    child_wait(&child, sampler, tree, plans);
    memory_guard_deinit(&guard);
    uint64_t end_ns = snapshot_now_ns() + (uint64_t)(tree ? tree_clock_offset_ns(tree) : 0);
    const struct rights *rights = NULL;
    rights_of_process(child.pid, &rights);
    launch->wait_status = child_reap(&child);
    struct recover_witness witness = {child.pid, launch->wait_status, end_ns, child.peak_rss_bytes, rights};
    if (launch->orphans)
        orphans_await(launch->orphans, &child, tree, plans);
    g_clear_pointer(&plans, plan_server_destroy);
    if (tree)
        tree_finish(tree);
    launch->running = g_array_new(FALSE, FALSE, sizeof(int));
    recover_run(launch_settings_get(settings, SETTING_LEDGER_DIR), run_id, output, &witness, launch->running);
    launch->profiles = outputs_find(output, run_id, start_unix_s);
    if (sampler)
        sampler_merge(sampler, launch->profiles);
    if (tree)
        tree_store(tree, launch->profiles);
    child_release(&child);
    return true;
}

void launch_deinit(struct launch *launch) {
    g_free(launch->run_id);
    g_free(launch->obstacle);
    g_strfreev(launch->profiles);
    g_clear_pointer(&launch->running, g_array_unref);
}
