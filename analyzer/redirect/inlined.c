#include "analyzer/redirect/inlined.h"

#include "analyzer/base/array.h"
#include "analyzer/symbols/packed.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_DEPTH = 200 };

static bool is_one_of(Dwarf_Die *die, const GArray *functions) {
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)) ?: dwarf_diename(die);
    ARRAY_EACH (const struct elf_function, functions, function)
        if (name && g_str_equal(name, function->name))
            return true;
    return false;
}

static bool has_copy(Dwarf_Die *parent, const GArray *functions, unsigned depth) {
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < MAX_DEPTH;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_code && is_one_of(&die, functions)) {
            if (tag == DW_TAG_inlined_subroutine)
                return true;
        } else if ((is_code || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) &&
                   has_copy(&die, functions, depth + 1)) {
            return true;
        }
    }
    return false;
}

enum entry_status inlined_inspect(Elf *elf, const GArray *functions, const struct rights *rights) {
    Elf *expanded = packed_expand_zstd(elf);
    g_auto(RightsScope) scope = rights_enter(rights); /* libdw opens the files that this one names */
    Dwarf *dwarf = elf && !scope.has_failed ? dwarf_begin_elf(expanded ?: elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die die, split;
    uint8_t type = 0;
    unsigned described = 0;
    bool found = false;
    for (Dwarf_CU *unit = NULL;
         dwarf && !found && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;) {
        Dwarf_Die *whole = type == DW_UT_skeleton ? &split : &die;
        if (dwarf_tag(whole) != DW_TAG_compile_unit)
            continue;
        ARRAY_EACH (const struct elf_function, functions, function)
            described += dwarf_haspc(&die, function->address) > 0;
        found = has_copy(whole, functions, 0);
    }
    dwarf_end(dwarf);
    elf_end(expanded);
    return found ? ENTRY_INLINED : described < functions->len ? ENTRY_UNVERIFIED : ENTRY_REDIRECTED;
}
