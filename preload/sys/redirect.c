#include "preload/sys/redirect.h"

#include "common/sys.h"
#include "preload/sys/arena.h"
#include "preload/sys/dynamic.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* -1 unless the range lies in one segment. Older linkers put the symbols beside the code. */
static int protection_of(struct range range, uintptr_t bias, const ElfW(Phdr) * segment, size_t count) {
    for (; count > 0; count--, segment++)
        if (segment->p_type == PT_LOAD && range.start >= bias + segment->p_vaddr &&
            range.end <= bias + segment->p_vaddr + segment->p_filesz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return -1;
}

/* Nothing says how many symbols there are, but the table that follows them does. */
static uintptr_t end_of_symbols(const struct link_map *module, uintptr_t start) {
    static const long tables[] = {DT_STRTAB, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_GNU_HASH, DT_HASH};
    uintptr_t end = UINTPTR_MAX;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uintptr_t table = (uintptr_t)dynamic_table(module->l_ld, module->l_addr, tables[i]);
        end = table > start ? MIN(end, table) : end;
    }
    return end;
}

/* By such names glibc's other libraries map their own memory. */
static bool is_private(const char *name) {
    return !strncmp(name, "__", 2) && strncmp(name, "__libc_", 7) != 0;
}

void redirect_symbols(const struct link_map *module, const ElfW(Phdr) * segments, size_t segment_count,
                      const struct redirection *redirections, size_t count) {
    ElfW(Sym) *symbol = (void *)dynamic_table(module->l_ld, module->l_addr, DT_SYMTAB);
    struct range table = {(uintptr_t)symbol, end_of_symbols(module, (uintptr_t)symbol)};
    struct range code = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        uintptr_t function = (uintptr_t)redirections[i].real->function;
        code = (struct range){MIN(code.start, function), MAX(code.end, function + 1)};
    }
    int protection = protection_of(table, module->l_addr, segments, segment_count);
    uintptr_t first_page = table.start & ~(getauxval(AT_PAGESZ) - 1);
    if (protection < 0 || SYS(mprotect, first_page, table.end - first_page, protection | PROT_WRITE) != 0)
        return;
    const char *names = dynamic_table(module->l_ld, module->l_addr, DT_STRTAB);
    for (; (uintptr_t)(symbol + 1) <= table.end; symbol++) {
        uintptr_t function = module->l_addr + symbol->st_value;
        for (size_t i = 0; range_contains(&code, function) && i < count; i++)
            if (function == (uintptr_t)redirections[i].real->function && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                !is_private(names + symbol->st_name))
                STORE(symbol->st_value, (uintptr_t)redirections[i].wrapper - module->l_addr);
    }
    SYS(mprotect, first_page, table.end - first_page, protection);
}
