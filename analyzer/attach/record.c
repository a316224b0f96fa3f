/* What the keeper does for `attach`. */
#include "analyzer/attach/keeper.h"
#include "analyzer/attach/session.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/document/edit.h"
#include "analyzer/ledger/snapshot.h"
#include "analyzer/tree/tree.h"
#include "analyzer/wall/sampler.h"
#include "common/units.h"
#include "common/writer/output.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_NS = 10000000, TIME_PER_COST = 30 };

static uint64_t time_of(const struct attach_options *options, enum launch_setting setting) {
    uint64_t time_ns = 0;
    units_parse_time(launch_settings_get(options->settings, setting) ?: "0", &time_ns);
    return time_ns;
}

static void record(struct session *session, struct sampler *sampler, struct tree *tree) {
    uint64_t duration_ns = time_of(session->options, SETTING_DURATION);
    uint64_t end_ns = duration_ns ? snapshot_now_ns() + duration_ns : UINT64_MAX;
    error_print("attached to pid %d; Ctrl-C ends the recording", session->target.pid);
    for (uint64_t now_ns = 0, look_ns = 0; (now_ns = snapshot_now_ns()) < end_ns;) {
        if (now_ns >= look_ns && !session_goes_on(session))
            return;
        if (now_ns >= look_ns)
            look_ns = now_ns + MAX((uint64_t)LOOK_NS, (snapshot_now_ns() - now_ns) * TIME_PER_COST);
        uint64_t wait_ns = MIN(look_ns, end_ns) - now_ns;
        uint64_t sample_ns = sampler ? (uint64_t)sampler_tick(sampler) : wait_ns;
        uint64_t poll_ns = tree ? (uint64_t)tree_tick(tree) : wait_ns;
        if (keeper_is_told_to_end(MIN(wait_ns, MIN(sample_ns, poll_ns))))
            return;
    }
}

/* A process that has written over this cannot be believed in the rest either. */
static bool is_as_asked(const struct ledger_view *view, const char *asked) {
    struct ledger_bytes named = ledger_view_text(view, view->header->output);
    return named.length == strlen(asked) && memcmp(named.bytes, asked, named.length) == 0;
}

static char *publish(struct session *session, int64_t clock_offset_ns, GError **error) {
    const char *cause = NULL;
    char path[PATH_MAX] = "";
    session_goes_on(session);
    g_autoptr(Snapshot) snapshot = snapshot_create(&session->ledger, &cause);
    struct ledger_header *header = snapshot ? snapshot->view.header : NULL;
    if (header && !header->written) {
        header->ending = session->ledger.live ? ENDING_RUNNING : ENDING_UNKNOWN;
        header->end_ns = snapshot_now_ns() + (uint64_t)clock_offset_ns;
    }
    if (header && !is_as_asked(&snapshot->view, session->output.path))
        cause = "the name of its output is damaged";
    int failure = cause ? 0 : output_publish_as(&snapshot->view, &session->output, path);
    if (cause || failure) {
        error_set(error, "cannot write its profile to %s: %s", session->output.path, cause ?: g_strerror(-failure));
        return NULL;
    }
    const struct rights *now = NULL; /* it may have dropped its privileges meanwhile */
    rights_of_process(session->target.pid, &now);
    if (edit_mark_rights(path, session->options->symbols.rights ?: now, error))
        return g_strdup(path);
    unlink(path);
    return NULL;
}

/* A process that has left by exec or been killed could not remove it. The folder is its word. */
static void remove_ledger(const struct session *session, int folder_fd) {
    g_autofree char *after_exec = g_strdup_printf("%d" LEDGER_EXEC_SUFFIX, session->output.pid);
    g_auto(RightsScope) scope = rights_enter(session->options->symbols.rights);
    if (session->ledger.live || scope.has_failed)
        return;
    unlinkat(folder_fd, strrchr(session->ledger_path, '/') + 1, 0);
    unlinkat(folder_fd, after_exec, 0);
}

static char *keep(const void *argument, GError **error) {
    const struct attach_options *options = argument;
    struct session session;
    char *path = NULL;
    if (keeper_is_told_to_end(time_of(options, SETTING_DELAY))) {
        error_set(error, "the recording was ended before it began");
        return NULL;
    }
    session_init(&session, options);
    bool has_started = session_start(&session, error);
    int folder_fd = has_started ? open(session.folder, O_PATH | O_CLOEXEC) : -1;
    int64_t hertz = has_started ? launch_settings_wall_hertz(options->settings) : 0;
    g_autoptr(Sampler) sampler = hertz ? sampler_create(session.folder, session.run_id, hertz) : NULL;
    g_autoptr(Tree) tree = has_started ? tree_create(TREE_OF_ATTACH, session.folder, session.run_id) : NULL;
    int64_t clock_offset_ns = proc_clock_offset_ns(options->pid);
    if (tree) {
        tree_heed_question(tree, launch_settings_get(options->settings, SETTING_FOR));
        tree_add(tree, options->pid);
    }
    if (has_started)
        record(&session, sampler, tree);
    if (tree)
        tree_finish(tree);
    if (session.has_started)
        session_stop(&session);
    if (has_started && (path = publish(&session, clock_offset_ns, error)))
        remove_ledger(&session, folder_fd);
    if (path && sampler)
        sampler_merge(sampler, (char *[]){path, NULL});
    if (path && tree)
        tree_store(tree, (char *[]){path, NULL});
    close(folder_fd);
    session_deinit(&session);
    return path;
}

char *attach_record(const struct attach_options *options, GError **error) {
    return keeper_run(options->pid, keep, options, error);
}
