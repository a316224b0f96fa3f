#include "analyzer/symbols/unwind_table.h"

#include "analyzer/symbols/ranges.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

/* .eh_frame_hdr, in the one encoding that linkers write. libdw searches it too, but does not tell what it found. */
struct search_header {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
};

struct search_entry {
    int32_t start, description;
};

static void read_starts(GArray *starts, Elf *elf, const GElf_Phdr *segment) {
    const Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    struct search_header header;
    if (!data || data->d_size < sizeof(header))
        return;
    memcpy(&header, data->d_buf, sizeof(header));
    if (header.version != 1 || header.frame_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 || header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return;
    struct search_entry entry;
    for (size_t i = 0; i < MIN(header.count, (data->d_size - sizeof(header)) / sizeof(entry)); i++) {
        memcpy(&entry, (const char *)data->d_buf + sizeof(header) + i * sizeof(entry), sizeof(entry));
        uint64_t start = segment->p_vaddr + (uint64_t)(int64_t)entry.start;
        ranges_add(starts, start, start, 0); /* already sorted */
    }
}

void unwind_table_init(struct unwind_table *table, Elf *elf) {
    *table = (struct unwind_table){.rules = dwarf_getcfi_elf(elf), .starts = ranges_create()};
    GElf_Phdr segment;
    for (int i = 0; table->rules && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            read_starts(table->starts, elf, &segment);
}

void unwind_table_deinit(struct unwind_table *table) {
    g_clear_pointer(&table->rules, dwarf_cfi_end);
    g_clear_pointer(&table->starts, g_array_unref);
}

struct unwind_function unwind_table_find(const struct unwind_table *table, uint64_t address) {
    struct unwind_function function = {0};
    const struct range *nearest = ranges_before(table->starts, address);
    Dwarf_Frame *frame = NULL;
    if (nearest && dwarf_cfi_addrframe(table->rules, address, &frame) == 0) {
        function.found = true;
        function.start = nearest->start;
        function.end = nearest[nearest != &g_array_index(table->starts, struct range, table->starts->len - 1)].start;
        dwarf_frame_info(frame, NULL, NULL, &function.returns_from_signal);
        free(frame);
    }
    return function;
}
