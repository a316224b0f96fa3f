#include "analyzer/launch/orphans.h"

#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_US = 5 * G_USEC_PER_SEC, LOOK_NS = 200000000 };

/* A new array of int; empty if the kernel has no such list. */
static GArray *list_children(void) {
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *text = proc_read(getpid(), getpid(), "children", NULL);
    char *at = text;
    for (int pid; at && (pid = (int)strtol(at, &at, 10)) > 0;)
        g_array_append_val(pids, pid);
    return pids;
}

void orphans_adopt(struct orphans *orphans, struct child *child) {
    child->strangers = orphans->strangers = orphans->strangers ?: list_children();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool is_any_left(const struct orphans *orphans, const struct child *child) {
    int reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    if (reaped < 0)
        return false;
    g_autoptr(GArray) pids = list_children();
    ARRAY_EACH (const int, pids, pid)
        if (child_is_adopted(child, *pid) && orphans->matters(orphans->context, *pid))
            return true;
    return !pids->len;
}

void orphans_await(struct orphans *orphans, const struct child *child, struct tree *tree, struct plan_server *plans) {
    int64_t end_us = g_get_monotonic_time() + PATIENCE_US;
    while (is_any_left(orphans, child) && g_get_monotonic_time() < end_us) {
        if (plans)
            plan_server_answer(plans);
        int64_t poll_ns = tree ? tree_tick(tree) : LOOK_NS;
        int number = sigtimedwait(&child->handled, NULL, &(struct timespec){.tv_nsec = MIN(poll_ns, LOOK_NS)});
        if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
            return;
    }
}

void orphans_deinit(struct orphans *orphans) {
    g_clear_pointer(&orphans->strangers, g_array_unref);
}
