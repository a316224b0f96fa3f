/* ELF files, mapped whole so that none keeps a descriptor. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

/* NULL on failure, with `error` set as by regular_file_open, or to -ENOEXEC. The caller calls elf_end. */
Elf *elf_file_open(const char *path, struct stat *status, int *error);

/* The same for what regular_file_open returned. It closes the descriptor. */
Elf *elf_file_take(int fd, int *error);

/* The kernel's vDSO, as this process has it; or NULL. */
Elf *elf_file_open_vdso(void);

/* Hex, or empty. The caller frees it. */
char *elf_file_build_id(Elf *elf);
char *elf_file_hex(const void *bytes, size_t length);

/* The section of that name, unless it is absent or stripped of its bytes. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);

bool elf_file_has_dwarf(Elf *elf);
bool elf_file_has_symtab(Elf *elf);

/* Whether a DT_NEEDED or DT_SONAME entry starts like that. */
bool elf_file_has_dynamic_string(Elf *elf, Elf64_Sxword tag, const char *prefix);
