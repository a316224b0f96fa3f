#include "analyzer/symbols/elf_file.h"

#include "analyzer/symbols/regular_file.h"
#include "common/text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <glib.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

Elf *elf_file_open(const char *path, struct stat *status, int *error) {
    return elf_file_take(regular_file_open(path, status), error);
}

Elf *elf_file_take(int fd, int *error) {
    *error = fd < 0 ? fd : -ENOEXEC;
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) < 0) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

Elf *elf_file_open_vdso(void) {
    static char *copy; /* libelf may write to what it is given */
    const ElfW(Ehdr) *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    copy = copy ?: g_memdup2(header, size);
    elf_version(EV_CURRENT);
    return elf_memory(copy, size);
}

char *elf_file_hex(const void *bytes, size_t length) {
    struct text hex = text_over(g_malloc(length * 2 + 1), length * 2 + 1);
    text_add_hex(&hex, bytes, length);
    return hex.bytes;
}

char *elf_file_build_id(Elf *elf) {
    const void *bytes = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
    return elf_file_hex(bytes, length > 0 ? (size_t)length : 0);
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header) {
    size_t strings = 0;
    if (!elf || elf_getshdrstrndx(elf, &strings) < 0)
        return NULL;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, strings, header->sh_name), name) == 0)
            return section;
    return NULL;
}

bool elf_file_has_dwarf(Elf *elf) {
    GElf_Shdr header;
    return elf_file_section(elf, ".debug_info", &header) || elf_file_section(elf, ".zdebug_info", &header);
}

bool elf_file_has_symtab(Elf *elf) {
    GElf_Shdr header;
    return elf_file_section(elf, ".symtab", &header) != NULL;
}

bool elf_file_has_dynamic_string(Elf *elf, Elf64_Sxword tag, const char *prefix) {
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(elf_file_section(elf, ".dynamic", &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == tag && g_str_has_prefix(elf_strptr(elf, header.sh_link, entry.d_un.d_val) ?: "", prefix))
            return true;
    return false;
}
