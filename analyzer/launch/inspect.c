#include "analyzer/launch/inspect.h"

#include "analyzer/symbols/elf_file.h"
#include "common/files.h"

#include <errno.h>
#include <glib.h>
#include <link.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_INTERPRETERS = 4, SHEBANG_BYTES = 256 };

extern const ElfW(Ehdr) __ehdr_start; /* NOLINT(bugprone-reserved-identifier): the linker's name for our own header */

static bool is_static(Elf *elf) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return false;
    return !elf_file_has_dynamic_string(elf, DT_SONAME, "ld-"); /* the loader itself may be the command */
}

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

static const char *elf_cause(Elf *elf) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return NULL;
    if (header.e_machine != __ehdr_start.e_machine || gelf_getclass(elf) != ELFCLASS64)
        return "is built for another architecture than libprof.so, so it cannot be profiled";
    if (is_static(elf))
        return "is statically linked, so libprof.so cannot be loaded into it; link it dynamically";
    return NULL;
}

static char *interpreter_of(const char *script) {
    char line[SHEBANG_BYTES];
    if (files_read(script, line, sizeof(line)) < 2 || !g_str_has_prefix(line, "#!"))
        return NULL;
    const char *path = line + 2 + strspn(line + 2, " \t");
    return g_strndup(path, strcspn(path, " \t\n"));
}

char *inspect_command(const char *name) {
    g_autofree char *path = g_find_program_in_path(name);
    for (int i = 0; path && i <= MAX_INTERPRETERS; i++) {
        struct stat status = {0};
        int error = 0;
        Elf *elf = elf_file_open(path, &status, &error);
        if (elf || error != -ENOEXEC) {
            const char *cause = privilege_cause(path, &status) ?: elf_cause(elf);
            elf_end(elf);
            return cause ? g_strdup_printf("%s %s", i == 0 ? name : path, cause) : NULL;
        }
        g_autofree char *script = path;
        path = interpreter_of(script);
    }
    return NULL;
}
