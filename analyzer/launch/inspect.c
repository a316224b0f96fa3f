#include "analyzer/launch/inspect.h"

#include "common/program.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char *privilege_cause(const char *path, const struct stat *status) {
    struct statvfs mount;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    if ((status->st_mode & S_ISUID) && status->st_uid != getuid())
        return "is setuid, so the loader ignores libprof.so; run it as its owner, or run a copy";
    if ((status->st_mode & S_ISGID) && status->st_gid != getgid())
        return "is setgid, so the loader ignores libprof.so; run it in its group, or run a copy";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so the loader ignores libprof.so; run a copy";
    return NULL;
}

char *inspect_command(const char *name, bool *is_foreign) {
    static const char *const causes[] = {
        [PROGRAM_STATIC] = "is statically linked, so libprof.so cannot be loaded into it; link it dynamically",
        [PROGRAM_OTHER_CPU] = "is built for another architecture than libprof.so, so it cannot be profiled",
        [PROGRAM_OTHER_LIBC] = "is built for another C library than glibc, so it cannot be profiled",
    };
    g_autofree char *path = g_find_program_in_path(name);
    char interpreter[PROGRAM_LINE_BYTES] = "";
    enum program_kind kind = path ? program_inspect(AT_FDCWD, path, interpreter) : PROGRAM_USUAL;
    *is_foreign = kind > PROGRAM_STATIC;
    const char *program = *interpreter ? interpreter : path;
    struct stat status;
    const char *cause =
        program && stat(program, &status) == 0 ? privilege_cause(program, &status) ?: causes[kind] : NULL;
    return cause ? g_strdup_printf("%s %s", *interpreter ? interpreter : name, cause) : NULL;
}
