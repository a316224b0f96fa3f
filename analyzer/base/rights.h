/* Root reads a file that another user's process or profile has named with that user's rights.
 *
 * NULL stands for the analyzer's own, which is all that anybody but root has. Rights last as long as the analyzer, and
 * are for one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

struct rights;

/* With the groups of that user's process that was last seen, or else those of the group database. */
const struct rights *rights_of_user(uid_t user);

/* As the kernel has them now. Returns false if there is no such process. It notes the files that it has loaded. */
bool rights_of_process(int pid, const struct rights **rights);

uid_t rights_user(const struct rights *rights);

/* A process that has dropped its privileges may not open its own program again, though it has it in memory. */
void rights_note_loaded(const struct stat *file);
bool rights_is_loaded(const struct stat *file);

/* While it lasts, this thread opens files as that user, with no capabilities. Scopes do not nest.
 *
 *     g_auto(RightsScope) scope = rights_enter(rights);
 *     if (scope.has_failed) ... open nothing */
typedef struct {
    const struct rights *rights;
    bool has_failed;
} RightsScope;

RightsScope rights_enter(const struct rights *rights);
void rights_leave(RightsScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RightsScope, rights_leave)
