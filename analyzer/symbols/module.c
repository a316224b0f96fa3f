#include "analyzer/symbols/module.h"

#include "analyzer/symbols/debug_info.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/jit_names.h"
#include "analyzer/symbols/symbol_table.h"
#include "analyzer/symbols/unwind_table.h"

#include <inttypes.h>

struct symbols_module {
    struct symbols_identity identity;
    struct locator *locator;
    struct symbol_names *names;
    GHashTable *places; /* by address */

    /* Each of these is made when it is first needed. */
    bool located;
    bool is_julia_image; /* precompiled, with the same made-up names as its JIT gives */
    Elf *binary, *debug_file;
    char *problem; /* why there is no binary */
    struct symbol_table code, data;
    struct debug_info *debug_info;
    struct unwind_table unwind;
};

struct symbols_module *module_create(const struct symbols_identity *identity, struct locator *locator,
                                     struct symbol_names *names) {
    struct symbols_module *module = g_new(struct symbols_module, 1);
    *module = (struct symbols_module){.identity = *identity,
                                      .locator = locator,
                                      .names = names,
                                      .places = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    module->identity.path = symbol_names_keep(names, identity->path);
    module->identity.build_id = symbol_names_keep(names, identity->build_id);
    return module;
}

void module_destroy(struct symbols_module *module) {
    unwind_table_deinit(&module->unwind);
    g_clear_pointer(&module->debug_info, debug_info_destroy);
    symbol_table_deinit(&module->code);
    symbol_table_deinit(&module->data);
    elf_end(module->debug_file);
    elf_end(module->binary);
    g_free(module->problem);
    g_hash_table_destroy(module->places);
    g_free(module);
}

static void locate(struct symbols_module *module) {
    if (module->located)
        return;
    module->located = true;
    module->binary = locate_binary(module->locator, &module->identity, &module->problem);
    if (!elf_file_has_dwarf(module->binary) || !elf_file_has_symtab(module->binary))
        module->debug_file = locate_debug_file(module->locator, &module->identity, module->binary);
}

static Elf *file_with_symbols(struct symbols_module *module) {
    locate(module);
    return elf_file_has_symtab(module->debug_file) ? module->debug_file : module->binary;
}

static const char *offset_name(struct symbols_module *module, uint64_t address) {
    g_autofree char *base_name = g_path_get_basename(module->identity.path);
    return symbol_names_keep_printf(module->names, "%s+0x%" PRIx64, base_name, address);
}

static bool is_in_plt(Elf *elf, uint64_t address) {
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    GElf_Shdr header;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (elf_file_section(elf, sections[i], &header) && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

/* For code that neither a sized symbol nor DWARF covers. Returns whether it found a real name. */
static bool name_bare_code(struct symbols_module *module, uint64_t address, struct symbols_frame *frame,
                           uint64_t *code_bytes) {
    if (!module->unwind.starts)
        unwind_table_init(&module->unwind, module->binary);
    struct unwind_function function = unwind_table_find(&module->unwind, address);
    struct symbol label = symbol_table_find_label(&module->code, address);
    const char *name = NULL;
    *code_bytes = function.end - function.start;
    if (function.returns_from_signal)
        name = "[signal handler]";
    else if (is_in_plt(module->binary, address))
        name = "[plt]";
    else if (label.name && (function.found ? label.start >= function.start : module->code.complete))
        name = symbol_names_of_symbol(module->names, label.name).name;
    frame->name = frame->full_name = name ?: offset_name(module, function.found ? function.start : address);
    return name != NULL;
}

static struct symbols_place *describe(struct symbols_module *module, uint64_t address) {
    if (!module->code.ranges) {
        symbol_table_init(&module->code, file_with_symbols(module), true);
        module->is_julia_image = elf_file_has_dynamic_string(module->binary, DT_NEEDED, "libjulia-internal");
        Elf *elf = elf_file_has_dwarf(module->debug_file) ? module->debug_file : module->binary;
        module->debug_info = debug_info_create(elf, module->locator, module->names);
    }
    struct symbol symbol = symbol_table_find(&module->code, address);
    struct symbols_frame function = {0};
    if (symbol.name)
        function = symbol_names_of_symbol(module->names, symbol.name);
    if (symbol.name && module->is_julia_image && *symbol.name == 'j')
        function = jit_names_clean(module->names, function.name);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(function));
    g_array_append_val(frames, function);
    if (module->debug_info)
        debug_info_describe(module->debug_info, address, frames);
    struct symbols_frame *outermost = &g_array_index(frames, struct symbols_frame, 0);
    uint64_t code_bytes = symbol.end - symbol.start;
    bool named = outermost->name || name_bare_code(module, address, outermost, &code_bytes);
    struct symbols_place *place = symbol_names_make_place(outermost, named ? frames->len : 1, named);
    place->code_bytes = code_bytes;
    return place;
}

const struct symbols_place *symbols_lookup(struct symbols_module *module, uint64_t address) {
    struct symbols_place *place = g_hash_table_lookup(module->places, GSIZE_TO_POINTER(address));
    if (!place) {
        place = describe(module, address);
        g_hash_table_insert(module->places, GSIZE_TO_POINTER(address), place);
    }
    return place;
}

const char *symbols_lookup_data(struct symbols_module *module, uint64_t address) {
    if (!module->data.ranges)
        symbol_table_init(&module->data, file_with_symbols(module), false);
    struct symbol symbol = symbol_table_find(&module->data, address);
    if (!symbol.name)
        return offset_name(module, address);
    const char *name = symbol_names_of_symbol(module->names, symbol.name).name;
    return address == symbol.start
               ? name
               : symbol_names_keep_printf(module->names, "%s+0x%" PRIx64, name, address - symbol.start);
}

const char *symbols_module_problem(struct symbols_module *module) {
    if (elf_file_has_symtab(file_with_symbols(module)))
        return "some of its code has no symbol";
    return module->problem ?: "it is stripped; install its debug symbols, or use --debug-dir or DEBUGINFOD_URLS";
}
