#include "preload/life/output_name.h"

#include "common/files.h"
#include "common/sys.h"
#include "common/writer/output.h"
#include "preload/life/run.h"
#include "preload/sys/self.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

unsigned output_name_add(struct text *path, const char *program, int pid, const char *host_name) {
    unsigned naming = output_expand(path, run.output, program, pid, host_name);
    struct stat status = {0};
    /* After an attach the analyzer writes the file, perhaps in another mount namespace. */
    if (text_ends_with(path->bytes, "/") ||
        (!self_is_late && SYS(newfstatat, AT_FDCWD, path->bytes, &status, 0) == 0 && S_ISDIR(status.st_mode))) {
        text_add(path, text_ends_with(path->bytes, "/") ? "" : "/");
        naming = output_expand(path, OUTPUT_DEFAULT_NAME, program, pid, host_name);
    }
    if (!self_is_late && (run.founded_here || strchr(run.output, '%')))
        files_make_folders(path->bytes, 0777); /* now, so that the analyzer can be pointed there after a kill */
    return naming | (pid == run.first_pid ? NAMING_FIRST_PROCESS : 0);
}
