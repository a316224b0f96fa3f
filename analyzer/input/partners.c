#include "analyzer/input/partners.h"

#include "analyzer/input/input.h"
#include "analyzer/profile/build.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PARTNERS = 32 };

static bool may_be_stuck_on_others(const struct process *process) {
    THREADS_EACH (process, thread)
        if (thread_has_stood_still(thread) && (thread->waiting.channel || thread->waiting.kind == KIND_CHILD))
            return true;
    return false;
}

static void add_children(GArray *pids, int64_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/task/%" PRId64 "/children", pid, pid);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    char *cursor = text;
    for (int child; cursor && (child = (int)strtol(cursor, &cursor, 10)) > 0;)
        g_array_append_val(pids, child);
}

void partners_read(struct profile *profile) {
    const struct process *process = profile->processes->pdata[0];
    g_ptr_array_set_size(profile->partners, 0);
    if (!may_be_stuck_on_others(process))
        return;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_append_vals(pids, &(int){(int)process->ppid}, 1);
    add_children(pids, process->pid);
    add_children(pids, process->ppid);
    for (unsigned i = 0; i < MIN(pids->len, MOST_PARTNERS); i++) {
        int pid = g_array_index(pids, int, i);
        if (pid != process->pid && input_read_live(profile, pid, NULL) && profile->processes->len > 1)
            profile_set_aside(profile, 1);
    }
}
