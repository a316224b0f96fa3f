#include "preload/sys/dynamic.h"

bool dynamic_visit_imports(const ElfW(Dyn) * entries, uintptr_t bias, bool all,
                           bool (*visit)(const struct import *, void *), void *context) {
    static const struct { long start, size; } tables[] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(entries, bias, DT_SYMTAB);
    const char *names = dynamic_table(entries, bias, DT_STRTAB);
    for (size_t table = 0; table <= all; table++) {
        const ElfW(Rela) *relocations = dynamic_table(entries, bias, tables[table].start);
        size_t count = dynamic_value(entries, tables[table].size) / sizeof(*relocations);
        for (size_t i = table ? dynamic_value(entries, DT_RELACOUNT) : 0; i < count; i++) {
            size_t index = ELF64_R_SYM(relocations[i].r_info);
            struct import import = {&symbols[index], index, names + symbols[index].st_name,
                                    (void **)(bias + relocations[i].r_offset), !table};
            if (index && import.symbol->st_shndx == SHN_UNDEF && visit(&import, context))
                return true;
        }
    }
    return false;
}
