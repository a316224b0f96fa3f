#include "analyzer/symbols/debug_info.h"

#include "analyzer/symbols/dwarf_names.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/packed.h"
#include "analyzer/symbols/ranges.h"
#include "analyzer/symbols/regular_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>

enum { MAX_NESTING = 256 };

struct unit {
    Dwarf_Die die;
    Dwarf_Die entries; /* the same, or the unit in a .dwo file */
    GArray *functions; /* ranges whose values index `function_dies`; NULL until first used */
    GArray *function_dies;
};

struct debug_info {
    Dwarf *dwarf, *shared_dwarf;
    Elf *shared_elf, *expanded[2];
    const char **loss;
    const struct rights *rights;
    struct symbol_names *names;
    GArray *units;
    GArray *unit_ranges;     /* from the units themselves, since clang writes no .debug_aranges */
    GHashTable *frame_names; /* a declaration's address -> struct symbols_frame */
    GHashTable *paths;       /* libdw's string -> ours */
};

static bool add_ranges(GArray *ranges, Dwarf_Die *die, uint64_t value) {
    unsigned before = ranges->len;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) /* a linker puts the code that it drops at 0 or 1 */
            ranges_add(ranges, start, end, value);
    return ranges->len > before;
}

/* Left to itself, libdw would take any file at the link's path, whatever its build id. */
static bool attach_shared_dwarf(struct debug_info *info, struct locator *locator) {
    const char *path = NULL;
    const void *id = NULL;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &id);
    if (id_bytes <= 0)
        return id_bytes == 0;
    g_autofree char *build_id = elf_file_hex(id, (size_t)id_bytes);
    info->shared_elf = locate_shared_debug_file(locator, info->rights, path, build_id);
    info->expanded[1] = packed_expand_zstd(info->shared_elf);
    info->shared_dwarf =
        info->shared_elf ? dwarf_begin_elf(info->expanded[1] ?: info->shared_elf, DWARF_C_READ, NULL) : NULL;
    if (!info->shared_dwarf)
        *info->loss =
            symbol_names_keep_printf(info->names, "its debug information needs %s, which was not found", path);
    dwarf_setalt(info->dwarf, info->shared_dwarf);
    return info->shared_dwarf != NULL;
}

static void clear_unit(void *element) {
    struct unit *unit = element;
    g_clear_pointer(&unit->functions, g_array_unref);
    g_clear_pointer(&unit->function_dies, g_array_unref);
}

/* libdw finds a .dwp package by the descriptor of the file that it opens, and ours have none. */
static Dwarf *begin_beside_package(Elf *elf, const struct symbols_identity *module) {
    g_autofree char *package = g_strconcat(module->path, ".dwp", NULL);
    int fd = g_file_test(package, G_FILE_TEST_IS_REGULAR)
                 ? regular_file_open_as(module->rights, "", module->path, &(struct stat){0})
                 : -1;
    if (fd < 0)
        return NULL;
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    close(fd);
    g_autofree char *wanted = elf_file_build_id(elf), *found = elf_file_build_id(dwarf_getelf(dwarf));
    if (*wanted && g_str_equal(wanted, found))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

struct debug_info *debug_info_create(Elf *elf, const struct symbols_identity *module, struct locator *locator,
                                     struct symbol_names *names, const char **loss) {
    if (!elf_file_has_dwarf(elf))
        return NULL;
    Elf *expanded = packed_expand_zstd(elf);
    Dwarf *dwarf = begin_beside_package(elf, module) ?: dwarf_begin_elf(expanded ?: elf, DWARF_C_READ, NULL);
    if (!dwarf) {
        *loss = symbol_names_keep_printf(names, "its debug information could not be read: %s", dwarf_errmsg(-1));
        elf_end(expanded);
        return NULL;
    }
    struct debug_info *info = g_new(struct debug_info, 1);
    *info = (struct debug_info){.dwarf = dwarf,
                                .expanded = {expanded},
                                .loss = loss,
                                .rights = module->rights,
                                .names = names,
                                .units = g_array_new(FALSE, FALSE, sizeof(struct unit)),
                                .unit_ranges = ranges_create(),
                                .frame_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .paths = g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(info->units, clear_unit);
    if (!attach_shared_dwarf(info, locator)) {
        debug_info_destroy(info);
        return NULL;
    }
    struct unit unit = {0};
    bool has_units = false;
    for (Dwarf_CU *cursor = NULL; dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit.die, NULL) == 0;
         has_units = true)
        if (unit.die.addr && add_ranges(info->unit_ranges, &unit.die, info->units->len))
            g_array_append_val(info->units, unit);
    ranges_sort(info->unit_ranges);
    if (!has_units)
        *loss = "its debug information could not be read: it is damaged, or compressed in an unknown way";
    return info;
}

void debug_info_destroy(struct debug_info *info) {
    g_hash_table_destroy(info->paths);
    g_hash_table_destroy(info->frame_names);
    g_array_unref(info->unit_ranges);
    g_array_unref(info->units);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_end(info->shared_elf);
    elf_end(info->expanded[0]);
    elf_end(info->expanded[1]);
    g_free(info);
}

static bool may_hold_functions(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
           tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

static void note_missing_split(struct debug_info *info, struct unit *unit) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(&unit->die, DW_AT_GNU_dwo_name, &attribute));
    *info->loss = symbol_names_keep_printf(
        info->names,
        "its split debug information, %s, was not found, and a .dwp package needs libdw 0.191; "
        "inlined functions are missing, and their lines show as their callers'",
        name ?: "a .dwo file");
}

/* libdw opens the file itself. */
static Dwarf_Die open_split(Dwarf_CU *skeleton, const struct rights *rights) {
    Dwarf_Die split = {0};
    g_auto(RightsScope) scope = rights_enter(rights);
    if (scope.has_failed || dwarf_cu_info(skeleton, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 || !split.addr)
        return (Dwarf_Die){0};
    dwarf_getalt(dwarf_cu_getdwarf(split.cu)); /* or libdw would open that file later, with our rights */
    return split;
}

static void index_functions(struct debug_info *info, struct unit *unit) {
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Die split = type == DW_UT_skeleton ? open_split(unit->die.cu, info->rights) : (Dwarf_Die){0};
    unit->entries = split.addr ? split : unit->die;
    if (type == DW_UT_skeleton && unit->entries.addr == unit->die.addr)
        note_missing_split(info, unit);
    unit->functions = ranges_create();
    unit->function_dies = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    g_autoptr(GArray) scopes = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    g_array_append_val(scopes, unit->entries);
    for (unsigned i = 0; i < scopes->len; i++) {
        Dwarf_Die die = g_array_index(scopes, Dwarf_Die, i);
        for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die)) {
            int tag = dwarf_tag(&die);
            if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
                continue;
            if (tag == DW_TAG_subprogram && add_ranges(unit->functions, &die, unit->function_dies->len))
                g_array_append_val(unit->function_dies, die);
            if (may_hold_functions(tag) && dwarf_haschildren(&die) > 0)
                g_array_append_val(scopes, die);
        }
    }
    ranges_sort(unit->functions);
}

static struct symbols_frame name_function(struct debug_info *info, Dwarf_Die *die) {
    void *key = dwarf_names_declaration(die).addr;
    struct symbols_frame *frame = g_hash_table_lookup(info->frame_names, key);
    if (!frame) {
        frame = g_new(struct symbols_frame, 1);
        *frame = dwarf_names_of_function(info->names, die);
        g_hash_table_insert(info->frame_names, key, frame);
    }
    return *frame;
}

static const char *keep_path(struct debug_info *info, struct unit *unit, const char *path) {
    const char *kept = path ? g_hash_table_lookup(info->paths, path) : NULL;
    if (kept || !path)
        return kept;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    g_autofree char *whole = folder && g_path_is_absolute(folder) ? g_canonicalize_filename(path, folder) : NULL;
    kept = symbol_names_keep(info->names, whole ?: g_str_has_prefix(path, "./") ? path + 2 : path);
    g_hash_table_insert(info->paths, (void *)path, (void *)kept);
    return kept;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* Moves `scope` to its inner scope or inlined call that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address) {
    for (int end = dwarf_child(scope, scope); !end; end = dwarf_siblingof(scope, scope)) {
        int tag = dwarf_tag(scope);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
             tag == DW_TAG_catch_block) &&
            dwarf_haspc(scope, address) > 0)
            return true;
    }
    return false;
}

/* gcc may split a function and inline the part back. That shows as a call to itself, placed at its own name. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die *caller) {
    int line = 0;
    int column = 0;
    return dwarf_names_declaration(call).addr == dwarf_names_declaration(caller).addr &&
           dwarf_decl_line(call, &line) == 0 && dwarf_decl_column(call, &column) == 0 &&
           number_of(call, DW_AT_call_line) == (Dwarf_Word)line &&
           number_of(call, DW_AT_call_column) == (Dwarf_Word)column;
}

static struct symbols_frame *innermost(GArray *frames) {
    return &g_array_index(frames, struct symbols_frame, frames->len - 1);
}

static void add_inlined(struct debug_info *info, struct unit *unit, Dwarf_Die caller, uint64_t address,
                        GArray *frames) {
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        files = NULL;
    Dwarf_Die scope = caller;
    for (int depth = 0; depth < MAX_NESTING && enter_scope(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine || is_rejoined_part(&scope, &caller))
            continue;
        struct symbols_frame callee = name_function(info, &scope);
        if (!callee.name)
            callee.name = callee.full_name = "[inlined]";
        if (dwarf_hasattr(&scope, DW_AT_call_file))
            innermost(frames)->file =
                keep_path(info, unit, dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL));
        innermost(frames)->line = (unsigned)number_of(&scope, DW_AT_call_line);
        g_array_append_val(frames, callee);
        caller = scope;
    }
}

static struct unit *find_unit(struct debug_info *info, uint64_t address) {
    const struct range *range = ranges_find(info->unit_ranges, address, NULL);
    if (!range)
        return NULL;
    /* Every unit that defines a C++ inline function may claim it; the linker kept the first one's code. */
    uint64_t first = range->value;
    while ((range = ranges_find(info->unit_ranges, address, range)))
        first = MIN(first, range->value);
    struct unit *unit = &g_array_index(info->units, struct unit, first);
    if (!unit->functions)
        index_functions(info, unit);
    return unit;
}

static bool find_call(Dwarf_Die scope, uint64_t return_address, Dwarf_Die *callee) {
    for (int end = dwarf_child(&scope, &scope); !end; end = dwarf_siblingof(&scope, &scope)) {
        bool is_old = dwarf_tag(&scope) == DW_TAG_GNU_call_site;
        Dwarf_Attribute attribute;
        Dwarf_Addr address = 0;
        dwarf_formaddr(dwarf_attr(&scope, is_old ? DW_AT_low_pc : DW_AT_call_return_pc, &attribute), &address);
        if (address == return_address)
            return dwarf_formref_die(dwarf_attr(&scope, is_old ? DW_AT_abstract_origin : DW_AT_call_origin, &attribute),
                                     callee);
    }
    return false;
}

struct symbols_frame debug_info_callee(struct debug_info *info, uint64_t address) {
    struct unit *unit = find_unit(info, address);
    const struct range *range = unit ? ranges_find(unit->functions, address, NULL) : NULL;
    if (!range)
        return (struct symbols_frame){0};
    Dwarf_Die scope = g_array_index(unit->function_dies, Dwarf_Die, range->value), callee;
    for (int depth = 0; !find_call(scope, address + 1, &callee); depth++)
        if (depth == MAX_NESTING || !enter_scope(&scope, address))
            return (struct symbols_frame){0};
    return name_function(info, &callee);
}

void debug_info_describe(struct debug_info *info, uint64_t address, GArray *frames) {
    struct unit *unit = find_unit(info, address);
    if (!unit)
        return;
    const struct range *range = ranges_find(unit->functions, address, NULL);
    if (range) {
        Dwarf_Die function = g_array_index(unit->function_dies, Dwarf_Die, range->value);
        if (!innermost(frames)->name || dwarf_srclang(&unit->die) == DW_LANG_Julia)
            *innermost(frames) = name_function(info, &function);
        add_inlined(info, unit, function, address, frames);
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0;
    if (row && dwarf_lineno(row, &line) == 0) {
        innermost(frames)->file = keep_path(info, unit, dwarf_linesrc(row, NULL, NULL));
        innermost(frames)->line = (unsigned)line;
    }
}
