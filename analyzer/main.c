#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/commands/commands.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

static int dispatch(int argc, char **argv, GError **error) {
    if (argc > 1 && strcmp(argv[1], "--version") == 0) {
        puts("analyzer (libprof) " LIBPROF_VERSION);
        return STATUS_DONE;
    }
    for (const struct command *command = commands; argc > 1 && command->name; command++)
        if (strcmp(argv[1], command->name) == 0)
            return command->main(argc - 1, argv + 1, error);
    return command_report(argc, argv, error);
}

int main(int argc, char **argv) {
    g_set_prgname("analyzer");
    /* Keep the memory of parsed JSON for what follows: touching new pages would be a fifth of the work. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, -1);
    g_autoptr(GError) error = NULL;
    int status = dispatch(argc, argv, &error);
    progress_clear();
    if (!error)
        return status;
    error_print("%s", error->message);
    return status == STATUS_DONE ? STATUS_ERROR : status;
}
