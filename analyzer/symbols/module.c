#include "analyzer/symbols/module.h"

#include "analyzer/base/array.h"
#include "analyzer/symbols/debug_info.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/jit_names.h"
#include "analyzer/symbols/packed.h"
#include "analyzer/symbols/symbol_table.h"
#include "analyzer/symbols/unwind_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct symbols_module {
    struct symbols_identity identity;
    struct locator *locator;
    struct symbol_names *names;
    GHashTable *places;   /* by address */
    GHashTable *unfolded; /* places, by address and name */

    /* Each of these is made when it is first needed. */
    bool located;
    bool is_julia_image; /* precompiled, with the same made-up names as its JIT gives */
    bool is_glibc;
    Elf *binary, *debug_file, *mini_debug_info;
    const char *loss;
    char *problem; /* why there is no binary */
    struct symbol_table code, data, mini_code;
    struct debug_info *debug_info;
    struct unwind_table unwind;
};

struct symbols_module *module_create(const struct symbols_identity *identity, struct locator *locator,
                                     struct symbol_names *names) {
    struct symbols_module *module = g_new(struct symbols_module, 1);
    *module = (struct symbols_module){.identity = *identity,
                                      .locator = locator,
                                      .names = names,
                                      .places = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                      .unfolded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    module->identity.path = symbol_names_keep(names, identity->path);
    module->identity.build_id = symbol_names_keep(names, identity->build_id);
    return module;
}

void module_destroy(struct symbols_module *module) {
    unwind_table_deinit(&module->unwind);
    g_clear_pointer(&module->debug_info, debug_info_destroy);
    symbol_table_deinit(&module->code);
    symbol_table_deinit(&module->data);
    symbol_table_deinit(&module->mini_code);
    elf_end(module->mini_debug_info);
    elf_end(module->debug_file);
    elf_end(module->binary);
    g_free(module->problem);
    g_hash_table_destroy(module->places);
    g_hash_table_destroy(module->unfolded);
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

static void open_code(struct symbols_module *module) {
    if (module->code.ranges)
        return;
    symbol_table_init(&module->code, file_with_symbols(module), true);
    module->mini_debug_info = module->code.complete ? NULL : packed_open_mini_debug_info(module->binary);
    if (!module->code.complete && !module->mini_debug_info &&
        elf_file_section(module->binary, ".gnu_debugdata", &(GElf_Shdr){0}))
        module->loss = "its MiniDebugInfo (.gnu_debugdata) is damaged";
    symbol_table_init(&module->mini_code, module->mini_debug_info, true);
    module->is_julia_image = elf_file_has_dynamic_string(module->binary, DT_NEEDED, "libjulia-internal");
    module->is_glibc = elf_file_has_dynamic_string(module->binary, DT_SONAME, "libc.so") ||
                       elf_file_has_dynamic_string(module->binary, DT_SONAME, "ld-linux");
    Elf *elf = elf_file_has_dwarf(module->debug_file) ? module->debug_file : module->binary;
    module->debug_info = debug_info_create(elf, &module->identity, module->locator, module->names, &module->loss);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct symbols_frame *)left)->name, ((const struct symbols_frame *)right)->name);
}

/* An array of struct symbols_frame with different names, sorted. glibc's are all one function's. */
static GArray *find_twins(struct symbols_module *module, uint64_t address) {
    struct symbol symbol = symbol_table_find(&module->code, address);
    g_autoptr(GPtrArray) symbols = symbol_table_find_twins(&module->code, symbol);
    GArray *twins = g_array_new(FALSE, FALSE, sizeof(struct symbols_frame));
    if (module->is_glibc || !symbols->len || (symbols->len == 1 && symbols->pdata[0] == symbol.name))
        return twins;
    g_ptr_array_add(symbols, (void *)symbol.name);
    POINTERS_EACH (const char, symbols, name)
        g_array_append_vals(twins, (struct symbols_frame[]){symbol_names_of_symbol(module->names, name)}, 1);
    g_array_sort(twins, compare_names);
    for (unsigned i = twins->len; i-- > 1;)
        if (!compare_names(&g_array_index(twins, struct symbols_frame, i),
                           &g_array_index(twins, struct symbols_frame, i - 1)))
            g_array_remove_index(twins, i);
    return twins;
}

/* The line is that of any one of them. */
static void name_twins(struct symbols_module *module, const GArray *twins, struct symbols_frame *frame) {
    enum { MOST_LISTED = 64 };
    const struct symbols_frame *twin = (const void *)twins->data;
    g_autoptr(GString) all = g_string_new(twin->name);
    for (unsigned i = 1; i < MIN(twins->len, MOST_LISTED); i++)
        g_string_append_printf(all, SYMBOLS_OR "%s]", twin[i].name);
    frame->full_name = symbol_names_keep(module->names, all->str);
    frame->name = twins->len == 2 ? frame->full_name
                                  : symbol_names_keep_printf(module->names, "%s" SYMBOLS_OR "%u others]", twin->name,
                                                             twins->len - 1);
    frame->line = 0;
}

static struct symbols_place *describe(struct symbols_module *module, uint64_t address) {
    open_code(module);
    struct symbol symbol = symbol_table_find(&module->code, address);
    symbol = symbol.name ? symbol : symbol_table_find(&module->mini_code, address);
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
    g_autoptr(GArray) twins = find_twins(module, address);
    if (twins->len > 1)
        name_twins(module, twins, outermost);
    struct symbols_place *place = symbol_names_make_place(outermost, named ? frames->len : 1, named);
    place->is_folded = twins->len > 1;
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

void symbols_each_alias(struct symbols_module *module, uint64_t address, void (*visit)(const char *name, void *data),
                        void *data) {
    open_code(module);
    g_autoptr(GPtrArray) aliases = symbol_table_find_aliases(&module->code, address);
    POINTERS_EACH (const char, aliases, alias)
        visit(symbol_names_of_symbol(module->names, alias).full_name, data);
}

const struct symbols_place *symbols_unfold(struct symbols_module *module, uint64_t address,
                                           struct symbols_module *caller, uint64_t caller_address) {
    const struct symbols_place *folded = symbols_lookup(module, address);
    open_code(caller);
    struct symbols_frame callee =
        caller->debug_info ? debug_info_callee(caller->debug_info, caller_address) : (struct symbols_frame){0};
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", address, callee.name ?: "");
    struct symbols_place *place = g_hash_table_lookup(module->unfolded, key);
    g_autoptr(GArray) twins = place || !callee.name ? NULL : find_twins(module, address);
    /* A function that it called may have jumped here. */
    const struct symbols_frame *twin =
        twins && twins->len ? bsearch(&callee, twins->data, twins->len, sizeof(callee), compare_names) : NULL;
    if (!twin)
        return place;
    place = symbol_names_make_place(folded->frames, folded->count, true);
    place->code_bytes = folded->code_bytes;
    place->frames->name = twin->name;
    place->frames->full_name = twin->full_name;
    g_hash_table_insert(module->unfolded, g_steal_pointer(&key), place);
    return place;
}

const char *symbols_module_loss(struct symbols_module *module) {
    return module->loss;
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
    if (elf_file_has_symtab(file_with_symbols(module)) || module->mini_debug_info)
        return "some of its code has no symbol";
    return module->problem ?: "it is stripped; install its debug symbols, or use --debug-dir or DEBUGINFOD_URLS";
}
