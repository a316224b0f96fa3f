#include "analyzer/symbols/symbol_table.h"

#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/ranges.h"

#include <string.h>

#define LOCAL_BIT (UINT64_C(1) << 32) /* in a range's value, above the name's offset */
#define WEAK_BIT (UINT64_C(1) << 33)

static bool is_wanted(const struct symbol_table *table, const GElf_Sym *symbol, bool code) {
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || symbol->st_name == 0)
        return false;
    if (!code)
        return type == STT_OBJECT;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr section;
    const char *name = elf_strptr(table->elf, table->strings, symbol->st_name);
    return name && *name != '$' /* Arm's mapping symbols */ && *name != '.' &&
           gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) && (section.sh_flags & SHF_EXECINSTR);
}

void symbol_table_init(struct symbol_table *table, Elf *elf, bool code) {
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".symtab", &header);
    *table = (struct symbol_table){.ranges = ranges_create(), .elf = elf, .complete = section != NULL};
    section = section ?: elf_file_section(elf, ".dynsym", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return;
    table->strings = header.sh_link;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (is_wanted(table, &symbol, code))
            ranges_add(table->ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                       symbol.st_name | (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? LOCAL_BIT : 0) |
                           (GELF_ST_BIND(symbol.st_info) == STB_WEAK ? WEAK_BIT : 0));
    ranges_sort(table->ranges);
}

void symbol_table_deinit(struct symbol_table *table) {
    g_clear_pointer(&table->ranges, g_array_unref);
}

static const char *name_of(const struct symbol_table *table, const struct range *range) {
    return elf_strptr(table->elf, table->strings, (uint32_t)range->value) ?: "";
}

/* Lower is better: strdup before __strdup, an exported name before a local one, fopen before fopen64. */
static uint64_t rank(const struct symbol_table *table, const struct range *range) {
    const char *name = name_of(table, range);
    return (uint64_t)strspn(name, "_") << 33 | (range->value & LOCAL_BIT) | (uint32_t)strcspn(name, "@");
}

static bool is_better(const struct symbol_table *table, const struct range *alias, const struct range *best) {
    uint64_t alias_rank = rank(table, alias);
    uint64_t best_rank = rank(table, best);
    return alias_rank != best_rank ? alias_rank < best_rank : strcmp(name_of(table, alias), name_of(table, best)) < 0;
}

static struct symbol symbol_of(const struct symbol_table *table, const struct range *range) {
    const char *name = range ? name_of(table, range) : "";
    return *name ? (struct symbol){name, range->start, range->end} : (struct symbol){0};
}

struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address) {
    const struct range *best = ranges_find(table->ranges, address, NULL);
    for (const struct range *alias = best; alias && alias->start == best->start;
         alias = ranges_find(table->ranges, address, alias))
        if (alias != best && is_better(table, alias, best))
            best = alias;
    return symbol_of(table, best);
}

GPtrArray *symbol_table_find_aliases(const struct symbol_table *table, uint64_t address) {
    GPtrArray *names = g_ptr_array_new();
    const struct range *first = ranges_find(table->ranges, address, NULL);
    for (const struct range *alias = first; alias && alias->start == first->start;
         alias = ranges_find(table->ranges, address, alias))
        g_ptr_array_add(names, (void *)name_of(table, alias));
    return names;
}

/* In C a second name is weak, or made from the first. */
static bool is_alias(const char *name, bool is_weak, const char *first) {
    g_autofree char *core = g_strndup(first + strspn(first, "_"), strcspn(first + strspn(first, "_"), "@."));
    bool is_mangled = g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
    return !is_mangled && (is_weak || strstr(name, core));
}

GPtrArray *symbol_table_find_twins(const struct symbol_table *table, struct symbol symbol) {
    GPtrArray *names = g_ptr_array_new();
    for (const struct range *twin = NULL;
         symbol.name && table->complete && (twin = ranges_find(table->ranges, symbol.start, twin));)
        if (twin->start == symbol.start && twin->end == symbol.end &&
            !is_alias(name_of(table, twin), twin->value & WEAK_BIT, symbol.name))
            g_ptr_array_add(names, (void *)name_of(table, twin));
    return names;
}

struct symbol symbol_table_find_label(const struct symbol_table *table, uint64_t address) {
    const struct range *range = ranges_before(table->ranges, address);
    return symbol_of(table, range && range->start == range->end ? range : NULL);
}
