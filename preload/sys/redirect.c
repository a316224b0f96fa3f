#include "preload/sys/redirect.h"

#include "common/sys.h"
#include "preload/sys/dynamic.h"

#include <sys/auxv.h>
#include <sys/mman.h>

int redirect_protection_of(struct range range, uintptr_t bias, const ElfW(Phdr) * segment, size_t count) {
    for (; count > 0; count--, segment++)
        if (segment->p_type == PT_LOAD && range.start >= bias + segment->p_vaddr &&
            range.end <= bias + segment->p_vaddr + segment->p_filesz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return -1;
}

/* Nothing says how many symbols there are, but the table that follows them does. */
struct range redirect_symbol_table(const ElfW(Dyn) * entries, uintptr_t bias) {
    static const long tables[] = {DT_STRTAB, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_GNU_HASH, DT_HASH};
    struct range range = {(uintptr_t)dynamic_table(entries, bias, DT_SYMTAB), UINTPTR_MAX};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uintptr_t table = (uintptr_t)dynamic_table(entries, bias, tables[i]);
        range.end = table > range.start ? MIN(range.end, table) : range.end;
    }
    return range;
}

void redirect_symbols(const struct link_map *module, const ElfW(Phdr) * segments, size_t segment_count,
                      redirect_chooser *choose, const void *context) {
    struct range table = redirect_symbol_table(module->l_ld, module->l_addr);
    /* Older linkers put the symbols beside the code. */
    int protection = redirect_protection_of(table, module->l_addr, segments, segment_count);
    uintptr_t first_page = table.start & ~(getauxval(AT_PAGESZ) - 1);
    if (protection < 0 || SYS(mprotect, first_page, table.end - first_page, protection | PROT_WRITE) != 0)
        return;
    const char *names = dynamic_table(module->l_ld, module->l_addr, DT_STRTAB);
    for (ElfW(Sym) *symbol = (void *)table.start; (uintptr_t)(symbol + 1) <= table.end; symbol++) {
        uintptr_t function = module->l_addr + symbol->st_value;
        uintptr_t chosen = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF
                               ? choose(function, names + symbol->st_name, context)
                               : function;
        if (chosen != function)
            STORE(symbol->st_value, chosen - module->l_addr);
    }
    SYS(mprotect, first_page, table.end - first_page, protection);
}
