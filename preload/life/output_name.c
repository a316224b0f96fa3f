#include "preload/life/output_name.h"

#include "common/files.h"
#include "common/sys.h"
#include "preload/life/run.h"
#include "preload/sys/self.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static void add_name(struct text *path, const char *name) {
    enum { MAX_NAME_BYTES = 100 };
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        text_add_bytes(path, name[i] == '/' || (unsigned char)name[i] < ' ' ? "_" : &name[i], 1);
}

static unsigned expand(struct text *path, const char *pattern, const char *program, int pid, const char *host_name) {
    unsigned naming = 0;
    for (; *pattern; pattern++) {
        int letter = pattern[0] == '%' && pattern[1] && strchr("nph%", pattern[1]) ? *++pattern : '\0';
        if (letter == 'p') {
            text_add_number(path, (uint64_t)pid);
            naming = NAMING_HAS_PID;
        } else if (letter == 'n' || letter == 'h') {
            add_name(path, letter == 'n' ? program : host_name);
        } else {
            text_add_bytes(path, pattern, 1);
        }
    }
    return naming;
}

unsigned output_name_add(struct text *path, const char *program, int pid, const char *host_name) {
    unsigned naming = expand(path, run.output, program, pid, host_name);
    struct stat status = {0};
    /* After an attach the analyzer writes the file, perhaps in another mount namespace. */
    if (text_ends_with(path->bytes, "/") ||
        (!self_is_late && SYS(newfstatat, AT_FDCWD, path->bytes, &status, 0) == 0 && S_ISDIR(status.st_mode))) {
        text_add(path, text_ends_with(path->bytes, "/") ? "" : "/");
        naming = expand(path, OUTPUT_DEFAULT_NAME, program, pid, host_name);
    }
    if (!self_is_late && (run.founded_here || strchr(run.output, '%')))
        files_make_folders(path->bytes, 0777); /* now, so that the analyzer can be pointed there after a kill */
    return naming | (pid == run.first_pid ? NAMING_FIRST_PROCESS : 0);
}
