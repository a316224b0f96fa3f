#include "common/program.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_INTERPRETERS = 4, SEGMENTS_READ = 8 };

extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

union head {
    Elf64_Ehdr elf;
    char line[PROGRAM_LINE_BYTES];
};

static const char *base_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static enum program_kind kind_of_loader(const char *path) {
    return strstr(base_name(path), "musl") || strstr(base_name(path), "uClibc") ? PROGRAM_OTHER_LIBC : PROGRAM_USUAL;
}

static enum program_kind inspect_elf(long fd, const char *path, union head *head) {
    if (head->elf.e_ident[EI_CLASS] != ELFCLASS64 || head->elf.e_machine != own_header.e_machine)
        return PROGRAM_OTHER_CPU;
    Elf64_Phdr segments[SEGMENTS_READ] = {0};
    for (size_t i = 0; i < head->elf.e_phnum; i++) {
        if (i % SEGMENTS_READ == 0 &&
            SYS(pread64, fd, segments, sizeof(segments), head->elf.e_phoff + i * sizeof(*segments)) <= 0)
            return PROGRAM_USUAL;
        if (segments[i % SEGMENTS_READ].p_type != PT_INTERP)
            continue;
        *head = (union head){.line = {0}};
        SYS(pread64, fd, head->line, sizeof(head->line) - 1, segments[i % SEGMENTS_READ].p_offset);
        return kind_of_loader(head->line);
    }
    /* A loader may itself be the command. */
    bool is_loader = !strncmp(base_name(path), "ld-", 3) || !strncmp(base_name(path), "ld.so", 5);
    return is_loader ? kind_of_loader(path) : PROGRAM_STATIC;
}

static bool changes_user(const struct stat *status) {
    return (status->st_mode & S_ISUID && status->st_uid != SYS(geteuid)) ||
           (status->st_mode & S_ISGID && status->st_gid != SYS(getegid));
}

enum program_kind program_inspect(int folder_fd, const char *path, char interpreter[PROGRAM_LINE_BYTES]) {
    interpreter[0] = '\0';
    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        /* To open a device or a pipe could change it. */
        struct stat status = {0};
        if (SYS(newfstatat, folder_fd, path, &status, 0) < 0 || !S_ISREG(status.st_mode))
            break;
        long fd = private_fds_open(folder_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC, &status);
        if (fd == -EMFILE)
            return PROGRAM_UNREAD;
        if (fd < 0)
            break;
        union head head = {.line = {0}};
        bool is_elf =
            SYS(read, fd, &head, sizeof(head) - 1) >= (long)sizeof(Elf32_Ehdr) && !memcmp(&head, ELFMAG, SELFMAG);
        enum program_kind kind = is_elf ? inspect_elf(fd, path, &head) : PROGRAM_USUAL;
        SYS(close, fd);
        if (is_elf && kind == PROGRAM_USUAL && changes_user(&status))
            return PROGRAM_PRIVILEGED;
        if (is_elf || strncmp(head.line, "#!", 2) != 0)
            return kind;
        const char *name = head.line + 2 + strspn(head.line + 2, " \t");
        struct text text = text_over(interpreter, PROGRAM_LINE_BYTES);
        text_add_bytes(&text, name, strcspn(name, " \t\n"));
        folder_fd = AT_FDCWD;
        path = interpreter;
    }
    return PROGRAM_USUAL;
}
