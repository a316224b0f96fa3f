#include "analyzer/redirect/families.h"

#include "analyzer/base/array.h"
#include "analyzer/redirect/shapes.h"

#include <fnmatch.h>
#include <string.h>

enum { STANDARD = 1, JE = 2, MI = 4, TC = 8, ALL = STANDARD | JE | MI | TC };

/* The names follow a family's prefix, and may have shell patterns. */
static const struct row {
    const char *name, *arguments;
    unsigned families;
} rows[] = {
    {"malloc", "size", ALL},
    {"calloc", "count,size", ALL},
    {"realloc", "block,size", ALL},
    {"reallocarray", "block,count,size", ALL},
    {"free", "block", ALL},
    {"cfree", "block", ALL},
    {"free_sized", "block", ALL},
    {"free_aligned_sized", "block", ALL},
    {"posix_memalign", "out,_,size", ALL},
    {"aligned_alloc", "_,size", ALL},
    {"memalign", "_,size", ALL},
    {"valloc", "size", ALL},
    {"pvalloc", "size", ALL},
    {"mallocx", "size", JE},
    {"rallocx", "block,size", JE},
    {"xallocx", "block,size", JE},
    {"dallocx", "block", JE},
    {"sdallocx", "block", JE},
    {"malloc_with_usize", "size", JE}, /* these four are in the copy that redis carries */
    {"calloc_with_usize", "count,size", JE},
    {"realloc_with_usize", "block,size", JE},
    {"free_with_usize", "block", JE},
    {"[mz]alloc_aligned*", "size", MI},
    {"[mz]alloc_small", "size", MI},
    {"zalloc", "size", MI},
    {"mallocn", "count,size", MI},
    {"calloc_aligned*", "count,size", MI},
    {"reallocn", "block,count,size", MI},
    {"reallocf", "block,size", MI},
    {"realloc_aligned*", "block,size", MI},
    {"rezalloc*", "block,size", MI},
    {"recalloc*", "block,count,size", MI},
    {"expand", "block,size", MI},
    {"free_size*", "block", MI},
    {"free_aligned", "block", MI},
    {"str*dup", NULL, MI},
    {"new_n", "count,size", MI},
    {"new_realloc", "block,size", MI},
    {"new_reallocn", "block,count,size", MI},
    {"new", "size", MI | TC},
    {"new_aligned*", "size", MI | TC},
    {"new_nothrow", "size", MI | TC},
    {"newarray*", "size", TC},
    {"delete*", "block", TC},
    {"malloc_skip_new_handler", "size", TC},
};

static const struct row rust_rows[] = {
    {"*__rust_alloc", "size", ALL},
    {"*__rust_alloc_zeroed", "size", ALL},
    {"*__rust_realloc", "block,_,_,size", ALL},
    {"*__rust_dealloc", "block", ALL},
};

static const struct row operator_rows[] = {{"_Zn[wa]m*", "size", ALL}, {"_Zd[la]Pv*", "block", ALL}};

/* With a dot, it is a part that the compiler has split off. */
static const struct row *find_row(const struct row *row, size_t count, const char *name, unsigned family) {
    for (; count > 0 && !strchr(name, '.'); count--, row++)
        if (row->families & family && fnmatch(row->name, name, 0) == 0)
            return row;
    return NULL;
}

#define FIND_ROW(rows, name, family) find_row(rows, G_N_ELEMENTS(rows), name, family)

bool families_is_standard(const char *name) {
    return *name && strchr("mcrfpav", *name) && (strstr(name, "al") || strstr(name, "free")) &&
           FIND_ROW(rows, name, STANDARD);
}

static void add(GArray *members, const struct elf_function *function, const struct row *row, const char *label) {
    if (!row)
        return;
    struct member member = {*function, {.is_text = !row->arguments}, label ?: function->name};
    if (row->arguments)
        shapes_parse(row->arguments, &member.shape);
    member.shape.resizes = g_str_equal(row->name, "xallocx");
    g_array_append_val(members, member);
}

/* mi_heap_malloc and its like take a heap first, and mimalloc 3's mi_theap_malloc a thread's part of one. */
static void add_mimalloc(GArray *members, const struct elf_function *function) {
    bool has_heap = g_str_has_prefix(function->name, "mi_heap_") || g_str_has_prefix(function->name, "mi_theap_");
    const char *name = has_heap ? strstr(function->name, "heap_") + strlen("heap_") : function->name + strlen("mi_");
    const struct row *row = has_heap && g_str_has_prefix(name, "new") ? NULL : FIND_ROW(rows, name, MI);
    add(members, function, row, NULL);
    struct plan_shape *shape = row && has_heap ? &g_array_index(members, struct member, members->len - 1).shape : NULL;
    if (shape)
        *shape = (struct plan_shape){shape->size + !!shape->size, shape->count + !!shape->count,
                                     shape->block + !!shape->block, .is_text = shape->is_text};
}

/* A placement operator takes a pointer or a type of the program's own. */
static void add_operator(GArray *members, const struct elf_function *function) {
    static const char *const labels[] = {"operator new", "operator new[]", "operator delete"};
    const char *name = function->name;
    const struct row *row = FIND_ROW(operator_rows, name, ALL);
    if (row && g_regex_match_simple("^(_Zn.m|_Zd.Pvm?)(St11align_val_t)?(RKSt9nothrow_t)?$", name, 0, 0))
        add(members, function, row, labels[name[2] == 'd' ? 2 : name[3] == 'a']);
}

/* jemalloc may have been given any. */
static GPtrArray *find_prefixes(const GArray *functions) {
    static const char *const marks[] = {"mallocx", "sdallocx"};
    GPtrArray *prefixes = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(prefixes, g_strdup("je_"));
    g_ptr_array_add(prefixes, g_strdup("_rjem_"));
    ARRAY_EACH (const struct elf_function, functions, function)
        for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
            if (g_str_has_suffix(function->name, marks[i]) && !g_str_has_prefix(function->name, "_Z"))
                g_ptr_array_add(prefixes, g_strndup(function->name, strlen(function->name) - strlen(marks[i])));
    return prefixes;
}

static const struct row *find_jemalloc_row(const GPtrArray *prefixes, const char *name) {
    const struct row *row = NULL;
    POINTERS_EACH (const char, prefixes, prefix)
        if (!row && g_str_has_prefix(name, prefix) && (*prefix || strstr(name, "allocx")))
            row = FIND_ROW(rows, name + strlen(prefix), JE);
    return row;
}

void families_sort(const GArray *functions, GArray *members[FAMILIES]) {
    g_autoptr(GPtrArray) prefixes = find_prefixes(functions);
    ARRAY_EACH (const struct elf_function, functions, function) {
        const char *name = function->name;
        const char *rust = strstr(name, "__rust_");
        if (rust)
            add(members[FAMILY_RUST], function, FIND_ROW(rust_rows, name, ALL), rust);
        else if (g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd"))
            add_operator(members[FAMILY_OPERATORS], function);
        else if (g_str_has_prefix(name, "mi_"))
            add_mimalloc(members[FAMILY_MIMALLOC], function);
        else if (g_str_has_prefix(name, "tc_"))
            add(members[FAMILY_TCMALLOC], function, FIND_ROW(rows, name + strlen("tc_"), TC), NULL);
        else if (families_is_standard(name))
            add(members[FAMILY_STANDARD], function, FIND_ROW(rows, name, STANDARD), NULL);
        else
            add(members[FAMILY_JEMALLOC], function, find_jemalloc_row(prefixes, name), NULL);
    }
}

static bool has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts;
}

enum plan_role families_role_of(const char *name) {
    static const char *const sources[] = {
        "pages_map",       "pages_commit", "pages_boot", "extent_alloc_dss", "extent_dss_", "SysAllocator",
        "MallocExtension", "unix_mmap",    "mi_prim_",   "mi_os_",           NULL};
    if (g_str_has_suffix(name, "je_malloc_default") || g_str_equal(name, "_mi_malloc_generic"))
        return ROLE_TRIPWIRE;
    return has_any(name, sources) ? ROLE_SOURCE : ROLE_HEAP;
}

bool families_own(const char *name) {
    static const char *const parts[] = {"tcmalloc", "TCMalloc", "background_thread", "tcache", NULL};
    name += strspn(name, "_");
    return g_str_has_prefix(name, "je_") || g_str_has_prefix(name, "rjem_") || g_str_has_prefix(name, "mi_") ||
           has_any(name, parts);
}
