#include "analyzer/redirect/families.h"

#include "analyzer/base/array.h"
#include "analyzer/redirect/family_list.h"

#include <string.h>

bool families_is_standard(const char *name) {
    return family_list_find(FAMILY_STANDARD, name);
}

static uint64_t address_of(const GArray *functions, const char *prefix, const char *rest) {
    g_autofree char *name = g_strconcat(prefix, rest, NULL);
    ARRAY_EACH (const struct elf_function, functions, function)
        if (g_str_equal(function->name, name))
            return function->address;
    return 0;
}

static const struct family_row *find_after(const struct family_prefix *prefix, const char *name) {
    return (!*prefix->text || *prefix->text == *name) && g_str_has_prefix(name, prefix->text)
               ? family_list_find(prefix->family, name + strlen(prefix->text))
               : NULL;
}

static void add_prefixed(const GArray *functions, const struct elf_function *function, const GArray *prefixes,
                         GArray *members[FAMILIES]) {
    ARRAY_EACH (const struct family_prefix, prefixes, prefix) {
        const struct family_row *row = find_after(prefix, function->name);
        if (!row || family_list_has(LIST_OTHER, function->name))
            continue;
        struct member member = {*function, row->shape, function->name, .role = row->role};
        uint8_t *const numbers[] = {&member.shape.size, &member.shape.count, &member.shape.block, &member.shape.out};
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            *numbers[i] += *numbers[i] ? prefix->arguments : 0;
        for (size_t i = 0; i < PLAN_HELPERS && row->helpers[i]; i++)
            member.helpers[i] = address_of(functions, prefix->text, row->helpers[i]);
        g_array_append_val(members[row->role == ROLE_HEAP ? prefix->family : FAMILY_BULK], member);
        return;
    }
}

/* A placement operator takes a pointer or a type of the program's own. TCMalloc's take a hint. */
static void add_operator(GArray *members, const struct elf_function *function) {
    const char *name = function->name;
    if (!g_regex_match_simple("^(_Zn[wa]m|_Zd[la]Pvm?)(St11align_val_t)?(RKSt9nothrow_t)?(12__hot_cold_t)?$", name, 0,
                              0))
        return;
    struct member member = {*function, {.size = 1}, .label = name[3] == 'a' ? "operator new[]" : "operator new"};
    if (name[2] == 'd')
        member = (struct member){*function, {.block = 1}, .label = "operator delete"};
    g_array_append_val(members, member);
}

/* The listed ones, and whichever jemalloc has been given. */
static GArray *find_prefixes(const GArray *functions) {
    GArray *prefixes = g_array_copy(family_list_prefixes());
    ARRAY_EACH (const struct elf_function, functions, function) {
        const char *name = function->name;
        POINTERS_EACH (const char, family_list_patterns(LIST_MARK), mark) {
            if (g_str_has_prefix(name, "_Z") || !g_str_has_suffix(name, mark))
                continue;
            g_autofree char *text = g_strndup(name, strlen(name) - strlen(mark));
            g_array_append_vals(prefixes, &(struct family_prefix){g_intern_string(text), FAMILY_JEMALLOC, 0}, 1);
        }
    }
    return prefixes;
}

void families_sort(const GArray *functions, GArray *members[FAMILIES]) {
    g_autoptr(GArray) prefixes = find_prefixes(functions);
    ARRAY_EACH (const struct elf_function, functions, function) {
        const char *rust = strstr(function->name, "__rust_"); /* which rustc may have mangled */
        const char *name = rust ?: function->name;
        enum family family = rust ? FAMILY_RUST : FAMILY_STANDARD;
        const struct family_row *row = family_list_find(family, name);
        if (row)
            g_array_append_vals(members[family], &(struct member){*function, row->shape, .label = name}, 1);
        else if (g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd"))
            add_operator(members[FAMILY_OPERATORS], function);
        else if (!g_str_has_prefix(name, "_Z"))
            add_prefixed(functions, function, prefixes, members);
    }
}

bool families_allocates(const char *name) {
    const struct family_row *row = family_list_find(FAMILY_JEMALLOC, name); /* malloc's family is part of it */
    ARRAY_EACH (const struct family_prefix, family_list_prefixes(), prefix)
        row = row ?: find_after(prefix, name);
    return row && !plan_frees(row->shape);
}

enum plan_role families_role_of(const char *name) {
    return family_list_has(LIST_TRIPWIRE, name) ? ROLE_TRIPWIRE
           : family_list_has(LIST_SOURCE, name) ? ROLE_SOURCE
                                                : ROLE_HEAP;
}

bool families_own(const char *name) {
    return family_list_has(LIST_PART, name + strspn(name, "_"));
}
