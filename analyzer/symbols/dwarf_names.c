#include "analyzer/symbols/dwarf_names.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_LINKS = 16, MAX_SCOPES = 64 };

Dwarf_Die dwarf_names_declaration(Dwarf_Die *die) {
    Dwarf_Die declaration = *die;
    for (int i = 0; i < MAX_LINKS; i++) {
        Dwarf_Attribute link;
        Dwarf_Die target;
        if (!dwarf_formref_die(dwarf_attr(&declaration, DW_AT_abstract_origin, &link)
                                   ?: dwarf_attr(&declaration, DW_AT_specification, &link),
                               &target))
            break;
        declaration = target;
    }
    return declaration;
}

/* Moves `scope` to its child that is or holds the entry at `offset`. dwarf_getscopes_die would walk the whole unit. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Off offset) {
    Dwarf_Die next;
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_siblingof(scope, &next) == 0 && dwarf_dieoffset(&next) <= offset)
        *scope = next;
    return true;
}

static bool is_lambda(Dwarf_Die *type) {
    Dwarf_Die member;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member))
        if (g_str_has_prefix(dwarf_diename(&member) ?: "", "operator()"))
            return true;
    return false;
}

static const char *linkage_name(Dwarf_Die *die) {
    Dwarf_Attribute name;
    const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &name)
                                              ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &name));
    /* In C it is an assembler name, such as glibc's __GI_ aliases. */
    return symbol && (g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R")) ? symbol : NULL;
}

static void add_scope(struct symbol_names *names, GString *name, Dwarf_Die *scope) {
    const char *part = dwarf_diename(scope);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        part = part ?: "(anonymous namespace)";
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        part = part ?: is_lambda(scope) ? "{lambda}" : "{unnamed type}";
        break;
    case DW_TAG_subprogram:
        if (linkage_name(scope)) {
            g_string_truncate(name, 0);
            part = symbol_names_of_symbol(names, linkage_name(scope)).name;
        }
        break;
    default:
        return;
    }
    if (part)
        g_string_append_printf(name, "%s::", part);
}

/* gcc gives no linkage name to a function that other files cannot call. */
static const char *qualified_name(struct symbol_names *names, Dwarf_Die *die, const char *own_name) {
    Dwarf_Die declaration = dwarf_names_declaration(die);
    Dwarf_Off offset = dwarf_dieoffset(&declaration);
    Dwarf_Die scope;
    g_autoptr(GString) name = g_string_new(NULL);
    if (dwarf_diecu(&declaration, &scope, NULL, NULL))
        for (int i = 0; i < MAX_SCOPES && step_towards(&scope, offset) && dwarf_dieoffset(&scope) < offset; i++)
            add_scope(names, name, &scope);
    return symbol_names_keep(names, g_string_append(name, own_name)->str);
}

static const char *source_name(struct symbol_names *names, Dwarf_Die *die, const char *own_name) {
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));
    if (language == DW_LANG_Julia) /* it ends the name of an inlined function with a semicolon */
        return symbol_names_keep_printf(names, "%.*s", (int)strcspn(own_name, ";"), own_name);
    if (language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
        return symbol_names_keep(names, own_name);
    return qualified_name(names, die, own_name);
}

struct symbols_frame dwarf_names_of_function(struct symbol_names *names, Dwarf_Die *die) {
    const char *symbol = linkage_name(die);
    if (symbol)
        return symbol_names_of_symbol(names, symbol);
    const char *name = dwarf_diename(die);
    if (name)
        name = source_name(names, die, name);
    return (struct symbols_frame){.name = name, .full_name = name};
}
