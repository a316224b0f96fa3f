#include "analyzer/redirect/functions.h"

#include "analyzer/symbols/elf_file.h"

#include <string.h>

struct table {
    const uint8_t *symbols;
    const char *names;
    size_t symbols_bytes, names_bytes;
};

const uint8_t *functions_bytes_at(Elf *elf, uint64_t address, size_t *size) {
    size_t file_bytes = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_bytes);
    GElf_Phdr segment;
    *size = 0;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || offset >= segment.p_filesz || segment.p_offset > file_bytes ||
            segment.p_filesz > file_bytes - segment.p_offset)
            continue;
        *size = segment.p_filesz - offset;
        return file + segment.p_offset + offset;
    }
    return NULL;
}

static uint64_t dynamic_value(Elf *elf, int64_t tag) {
    GElf_Phdr segment;
    size_t size = 0;
    const uint8_t *bytes = NULL;
    for (int i = 0; !bytes && gelf_getphdr(elf, i, &segment); i++)
        bytes = segment.p_type == PT_DYNAMIC ? functions_bytes_at(elf, segment.p_vaddr, &size) : NULL;
    Elf64_Dyn entry = {.d_tag = -1};
    for (size_t at = 0; bytes && entry.d_tag != DT_NULL && at + sizeof(entry) <= size; at += sizeof(entry))
        if (((const Elf64_Dyn *)memcpy(&entry, bytes + at, sizeof(entry)))->d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* Nothing says how many exported symbols there are, but the table that follows them does. */
static struct table dynamic_table(Elf *elf) {
    static const int64_t followers[] = {DT_STRTAB, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_GNU_HASH, DT_HASH};
    struct table table = {0};
    uint64_t start = dynamic_value(elf, DT_SYMTAB);
    table.symbols = start ? functions_bytes_at(elf, start, &table.symbols_bytes) : NULL;
    table.names = (const char *)functions_bytes_at(elf, dynamic_value(elf, DT_STRTAB), &table.names_bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(followers); i++)
        if (dynamic_value(elf, followers[i]) > start)
            table.symbols_bytes = MIN(table.symbols_bytes, dynamic_value(elf, followers[i]) - start);
    return table;
}

static struct table full_table(Elf *elf) {
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".symtab", &header);
    const Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    const Elf_Data *names = symbols ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
    return names && names->d_buf && symbols->d_buf
               ? (struct table){symbols->d_buf, names->d_buf, symbols->d_size, names->d_size}
               : dynamic_table(elf);
}

static const char *name_at(const struct table *table, uint64_t offset) {
    bool is_whole = offset < table->names_bytes && memchr(table->names + offset, 0, table->names_bytes - offset);
    return is_whole ? table->names + offset : "";
}

static bool read_symbol(const struct table *table, size_t index, Elf64_Sym *symbol) {
    return index < table->symbols_bytes / sizeof(*symbol) &&
           memcpy(symbol, table->symbols + index * sizeof(*symbol), sizeof(*symbol));
}

GArray *functions_list(Elf *elf) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    struct table table = full_table(elf);
    Elf64_Sym symbol;
    for (size_t i = 0; read_symbol(&table, i, &symbol); i++) {
        struct elf_function function = {name_at(&table, symbol.st_name), symbol.st_value, symbol.st_size,
                                        ELF64_ST_BIND(symbol.st_info) == STB_LOCAL};
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            g_array_append_val(all, function);
    }
    return all;
}

GPtrArray *functions_list_imports(Elf *elf) {
    GPtrArray *names = g_ptr_array_new();
    struct table table = dynamic_table(elf);
    Elf64_Sym symbol;
    for (size_t i = 0; read_symbol(&table, i, &symbol); i++)
        if (symbol.st_shndx == SHN_UNDEF)
            g_ptr_array_add(names, (void *)name_at(&table, symbol.st_name));
    return names;
}

uint64_t functions_in_word(Elf *elf, uint64_t word, const char **import) {
    static const int64_t lists[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    struct table table = dynamic_table(elf);
    size_t size = 0;
    Elf64_Sym symbol;
    *import = "";
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        const uint8_t *bytes = functions_bytes_at(elf, dynamic_value(elf, lists[list][0]), &size);
        size = MIN(size, dynamic_value(elf, lists[list][1]));
        Elf64_Rela relocation;
        for (size_t at = 0; at + sizeof(relocation) <= size; at += sizeof(relocation)) {
            memcpy(&relocation, bytes + at, sizeof(relocation));
            if (relocation.r_offset != word || !read_symbol(&table, ELF64_R_SYM(relocation.r_info), &symbol))
                continue;
            *import = name_at(&table, symbol.st_name);
            return (symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value) + (uint64_t)relocation.r_addend;
        }
    }
    uint64_t address = 0;
    const uint8_t *bytes = functions_bytes_at(elf, word, &size);
    if (size >= sizeof(address))
        memcpy(&address, bytes, sizeof(address));
    return address;
}

bool functions_are_of(Elf *elf, const char *name) {
    struct table table = dynamic_table(elf);
    return g_str_has_prefix(name_at(&table, dynamic_value(elf, DT_SONAME)), name);
}

GHashTable *functions_by_word(Elf *elf) {
    GHashTable *names = g_hash_table_new(NULL, NULL);
    struct table table = dynamic_table(elf);
    size_t size = 0;
    const uint8_t *bytes = functions_bytes_at(elf, dynamic_value(elf, DT_RELA), &size);
    size = MIN(size, dynamic_value(elf, DT_RELASZ));
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof(relocation) <= size; at += sizeof(relocation)) {
        memcpy(&relocation, bytes + at, sizeof(relocation));
        if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_GLOB_DAT &&
            read_symbol(&table, ELF64_R_SYM(relocation.r_info), &symbol) && symbol.st_shndx == SHN_UNDEF &&
            ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && ELF64_ST_BIND(symbol.st_info) != STB_WEAK)
            g_hash_table_insert(names, GSIZE_TO_POINTER(relocation.r_offset), (void *)name_at(&table, symbol.st_name));
    }
    return names;
}
