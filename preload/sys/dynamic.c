#include "preload/sys/dynamic.h"

#include <string.h>

/* The symbols of one bucket are consecutive, and the last one's hash is odd. */
const ElfW(Sym) * dynamic_find(const ElfW(Dyn) * entries, uintptr_t bias, const char *name) {
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
        uintptr_t filter[];
    } *table = dynamic_table(entries, bias, DT_GNU_HASH);
    if (!table || !table->bucket_count)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *hashes = buckets + table->bucket_count;
    const ElfW(Sym) *symbols = dynamic_table(entries, bias, DT_SYMTAB);
    const char *names = dynamic_table(entries, bias, DT_STRTAB);
    for (uint32_t at = buckets[hash % table->bucket_count]; at && at >= table->first_symbol; at++) {
        uint32_t own = hashes[at - table->first_symbol];
        if ((own | 1) == (hash | 1) && symbols[at].st_shndx != SHN_UNDEF && !strcmp(names + symbols[at].st_name, name))
            return &symbols[at];
        if (own & 1)
            break;
    }
    return NULL;
}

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
