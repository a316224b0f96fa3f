#include "analyzer/redirect/allocators.h"

#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/redirect/families.h"
#include "analyzer/redirect/inlined.h"
#include "analyzer/redirect/instructions.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/ranges.h"
#include "analyzer/symbols/symbol_names.h"
#include "analyzer/symbols/unwind_table.h"

#include <string.h>

enum { MAX_FOLLOWED = 512 };

struct survey {
    struct planner *planner;
    const struct planned_module *module;
    Elf *debug_file;
    GArray *functions;
    GArray *members[FAMILIES];
    GArray *entries;
    bool is_glibc, has_known;
};

void planner_init(struct planner *planner, const struct symbols_options *options, GArray *pools, bool is_attaching) {
    *planner = (struct planner){.pools = g_array_ref(pools), .rights = options->rights, .is_attaching = is_attaching};
    locator_init(&planner->locator, options);
    planner->locator.is_offline = true; /* a process is waiting */
}

void planner_deinit(struct planner *planner) {
    locator_deinit(&planner->locator);
    g_array_unref(planner->pools);
}

void planner_warn(const struct planner *planner) {
    ARRAY_EACH (const struct pool_function, planner->pools, pool)
        if (!pool->is_found)
            error_print("warning: --allocator: no module that was loaded at the start has a function %s; it may be "
                        "inlined everywhere, or stripped",
                        pool->name);
}

static Elf *debug_file_of(struct survey *survey) {
    g_autofree char *build_id = elf_file_build_id(survey->module->elf);
    struct symbols_identity identity = {
        .path = survey->module->path, .build_id = build_id, .rights = survey->planner->rights};
    return survey->debug_file =
               survey->debug_file ?: locate_debug_file(&survey->planner->locator, &identity, survey->module->elf);
}

static void find_pools(struct survey *survey) {
    struct symbol_names names;
    symbol_names_init(&names);
    ARRAY_EACH (struct pool_function, survey->planner->pools, pool) {
        const char *last = strrchr(pool->name, ':') ? strrchr(pool->name, ':') + 1 : pool->name;
        ARRAY_EACH (const struct elf_function, survey->functions, function) {
            const char *name = strstr(function->name, last) && !strchr(function->name, '.')
                                   ? symbol_names_of_symbol(&names, function->name).name
                                   : "";
            if (!g_str_equal(name, pool->name) && !g_str_equal(function->name, pool->name))
                continue;
            g_array_append_vals(survey->members[FAMILY_POOL],
                                &(struct member){*function, pool->shape, .label = pool->name}, 1);
            pool->is_found = true;
        }
    }
    symbol_names_deinit(&names);
}

static bool has_kind(const GArray *members, bool frees) {
    ARRAY_EACH (const struct member, members, member)
        if (plan_frees(member->shape) == frees)
            return true;
    return false;
}

static bool has_entry(const GArray *entries, uint64_t address) {
    ARRAY_EACH (const struct plan_entry, entries, entry)
        if (entry->address == address)
            return true;
    return false;
}

static void add_entry(struct survey *survey, const struct member *member, struct plan_entry entry) {
    if (has_entry(survey->entries, member->function.address))
        return;
    entry.address = member->function.address;
    entry.size = member->function.size;
    entry.shape = member->shape;
    entry.saves_registers |= member->shape.form == FORM_PAIR; /* half of its result is in rdx */
    memcpy(entry.helpers, member->helpers, sizeof(entry.helpers));
    entry.is_foreign = !survey->is_glibc;
    g_strlcpy(entry.name, member->label, sizeof(entry.name));
    if (plan_redirects(&entry) && !instructions_move_prologue(survey->module->elf, &entry))
        entry.status = ENTRY_UNSAFE;
    g_array_append_val(survey->entries, entry);
}

/* All or none, since a free that is not seen would be a leak. */
static void add_members(struct survey *survey, const GArray *members, struct plan_entry like) {
    unsigned first = survey->entries->len;
    ARRAY_EACH (const struct member, members, member)
        add_entry(survey, member, like);
    unsigned unsafe = first;
    while (unsafe < survey->entries->len &&
           g_array_index(survey->entries, struct plan_entry, unsafe).status != ENTRY_UNSAFE)
        unsafe++;
    if (unsafe == survey->entries->len)
        return;
    g_array_set_size(survey->entries, unsafe + 1);
    g_array_remove_range(survey->entries, first, unsafe - first);
}

/* A clone such as pool_get.constprop.0 is called past the entry point. */
static bool has_clone(const struct survey *survey, const char *name) {
    ARRAY_EACH (const struct elf_function, survey->functions, function)
        if (g_str_has_prefix(function->name, name) && function->name[strlen(name)] == '.' &&
            !strstr(function->name, ".cold") && !strstr(function->name, ".localalias"))
            return true;
    return false;
}

/* Nothing is known of these but their names, and they may have been compiled together with their callers. */
static void add_unknown(struct survey *survey, const GArray *members, enum plan_role role) {
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    bool is_cloned = false;
    ARRAY_EACH (const struct member, members, member) {
        g_array_append_val(functions, member->function);
        is_cloned |= has_clone(survey, member->function.name);
    }
    if (!members->len)
        return;
    Elf *described = elf_file_has_dwarf(survey->module->elf) ? survey->module->elf : debug_file_of(survey);
    bool lacks_part = role == ROLE_HEAP && !(has_kind(members, true) && has_kind(members, false));
    enum entry_status status =
        is_cloned || lacks_part ? ENTRY_INLINED : inlined_inspect(described, functions, survey->planner->rights);
    add_members(survey, members, (struct plan_entry){.role = role, .status = status, .saves_registers = true});
}

static struct elf_function function_at(const struct survey *survey, uint64_t address) {
    ARRAY_EACH (const struct elf_function, survey->functions, function)
        if (address - function->address < function->size)
            return *function;
    return (struct elf_function){"", address, 0, true};
}

/* Adds to `reached`, an array of struct elf_function, what they lead to. Returns whether that is another allocator. */
static bool follow(const struct survey *survey, GArray *reached, bool with_calls) {
    bool leads_on = false;
    for (unsigned i = 0; i < MIN(reached->len, MAX_FOLLOWED) && !(with_calls && leads_on); i++) {
        struct elf_function from = g_array_index(reached, struct elf_function, i);
        g_autoptr(GArray) exits = instructions_find_exits(survey->module->elf, from.address, from.size);
        ARRAY_EACH (const struct exit, exits, exit) {
            leads_on |= families_is_standard(exit->import) || families_own(exit->import) ||
                        has_entry(survey->entries, exit->address);
            if (!exit->address || (exit->is_call && !with_calls))
                continue;
            struct elf_function to = function_at(survey, exit->address);
            bool is_new = !strstr(to.name, "panic") && !strstr(to.name, "_fail");
            ARRAY_EACH (const struct elf_function, reached, known)
                is_new &= known->address != to.address;
            if (is_new)
                g_array_append_val(reached, to);
        }
    }
    return leads_on;
}

/* Such as g_malloc or PyMem_Malloc, which most likely ends in malloc. The runtime's names are of exceptions. */
static bool calls_imported_allocator(const struct survey *survey, const GArray *functions) {
    ARRAY_EACH (const struct elf_function, functions, function) {
        g_autoptr(GArray) exits = instructions_find_exits(survey->module->elf, function->address, function->size);
        ARRAY_EACH (const struct exit, exits, exit)
            if (*exit->import != '_' && strstr(exit->import, "lloc"))
                return true;
    }
    return false;
}

/* Rust's functions and C++'s operators are often inlined, so where they only pass a call on, it is recorded where it
 * arrives. */
static void add_unless_passed_on(struct survey *survey, enum family family) {
    const GArray *members = survey->members[family];
    g_autoptr(GArray) reached = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    ARRAY_EACH (const struct member, members, member)
        if (!member->shape.block)
            g_array_append_val(reached, member->function);
    if (reached->len && !follow(survey, reached, true) &&
        !(family == FAMILY_OPERATORS && calls_imported_allocator(survey, reached)))
        add_unknown(survey, members, ROLE_HEAP);
}

/* Whether Rust's standard library is linked in. Its panics allocate, and take backtraces. */
static bool has_rust_library(Elf *elf, const GPtrArray *imports) {
    static const char mark[] = "rustc version";
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".comment", &header);
    const Elf_Data *comment = section ? elf_getdata(section, NULL) : NULL;
    return comment && comment->d_buf && memmem(comment->d_buf, comment->d_size, mark, strlen(mark)) &&
           g_ptr_array_find_with_equal_func((GPtrArray *)imports, "_Unwind_Backtrace", g_str_equal, NULL);
}

/* A Rust program that has no allocator by name, and imports none, has one that LTO or strip has hidden. */
static void add_hidden_rust(struct survey *survey) {
    Elf *elf = survey->module->elf;
    g_autoptr(GPtrArray) imports = functions_list_imports(elf);
    GElf_Ehdr head;
    if (!has_rust_library(elf, imports) || !gelf_getehdr(elf, &head))
        return;
    POINTERS_EACH (const char, imports, name)
        if (families_allocates(name))
            return;
    add_entry(survey, &(struct member){{.address = head.e_entry}, .label = "__rust_alloc"},
              (struct plan_entry){.role = ROLE_HEAP, .status = ENTRY_HIDDEN});
}

static void add_inner_parts(struct survey *survey) {
    ARRAY_EACH (const struct member, survey->members[FAMILY_BULK], member)
        add_entry(survey, member, (struct plan_entry){.role = member->role, .saves_registers = true});
    ARRAY_EACH (const struct elf_function, survey->functions, function) {
        enum plan_role role = families_role_of(function->name);
        /* In an attach, a thread may have passed an entry point just before it was redirected. */
        if (role == ROLE_SOURCE ||
            (role == ROLE_TRIPWIRE && survey->module->is_program && !survey->planner->is_attaching))
            add_entry(survey, &(struct member){*function, .label = function->name},
                      (struct plan_entry){.role = role, .saves_registers = true});
    }
}

/* A library's exported malloc is reached through libprof's, and one that it keeps to itself serves nobody else. */
static void take_standard(const struct survey *survey, enum family family, GArray *taken) {
    bool is_first = survey->module->is_program || survey->planner->is_attaching;
    ARRAY_EACH (const struct member, survey->members[family], member)
        if (member->function.is_local ? survey->has_known : is_first)
            g_array_append_val(taken, *member);
}

static void add_heap(struct survey *survey) {
    g_autoptr(GArray) named = g_array_new(FALSE, FALSE, sizeof(struct member));
    for (enum family family = FAMILY_JEMALLOC; family <= FAMILY_GOOGLE; family++) {
        const GArray *members = survey->members[family];
        if (has_kind(members, true) && has_kind(members, false))
            g_array_append_vals(named, members->data, members->len);
    }
    survey->has_known = named->len;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct member));
    take_standard(survey, FAMILY_STANDARD, all);
    if (survey->has_known)
        take_standard(survey, FAMILY_OPERATORS, all);
    g_array_append_vals(all, named->data, named->len);
    if (survey->has_known || !survey->module->is_program)
        add_members(survey, all, (struct plan_entry){.role = ROLE_HEAP});
    else if (has_kind(all, true) && has_kind(all, false))
        add_unknown(survey, all, ROLE_HEAP);
    if (survey->has_known && survey->entries->len > 1)
        add_inner_parts(survey);
    if (!survey->has_known && survey->module->is_program)
        add_unless_passed_on(survey, FAMILY_OPERATORS);
    add_unless_passed_on(survey, FAMILY_RUST);
}

/* Whatever else a thread runs in there, it got to by a call from an entry point or from where one jumped to. */
static void find_inside(const struct survey *survey) {
    g_autoptr(GArray) reached = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    ARRAY_EACH (const struct member, survey->members[FAMILY_STANDARD], member)
        g_array_append_val(reached, member->function);
    bool serves_malloc = reached->len;
    if (serves_malloc)
        follow(survey, reached, false);
    ARRAY_EACH (const struct elf_function, survey->functions, function)
        if (serves_malloc &&
            (!survey->is_glibc && (!survey->module->is_program || (survey->has_known && families_own(function->name)))))
            g_array_append_val(reached, *function);
    struct unwind_table table;
    unwind_table_init(&table, serves_malloc ? survey->module->elf : NULL);
    ARRAY_EACH (const struct elf_function, reached, function) {
        struct unwind_function whole = unwind_table_find(&table, function->address);
        ranges_add(survey->module->inside, function->address, MAX(function->address + function->size, whole.end), 0);
    }
    if (serves_malloc && survey->has_known && !survey->module->is_program)
        ranges_add(survey->module->inside, 0, UINT32_MAX, 0);
    unwind_table_deinit(&table);
}

static bool has_sanitizer(const GArray *functions) {
    ARRAY_EACH (const struct elf_function, functions, function)
        if (g_str_equal(function->name, "__sanitizer_print_stack_trace"))
            return true;
    return false;
}

/* A library's exports are all the ways into it. Those of a stripped program are not. */
static void take_survey(struct survey *survey) {
    const struct planned_module *module = survey->module;
    Elf *named = module->elf;
    if (!elf_file_has_symtab(named) && (module->is_program || survey->planner->pools->len) &&
        elf_file_has_symtab(debug_file_of(survey)))
        named = survey->debug_file;
    survey->is_glibc = functions_are_of(module->elf, "libc.so");
    survey->functions = functions_list(survey->is_glibc ? module->elf : named);
    families_sort(survey->functions, survey->members);
    if ((!module->is_program || elf_file_has_symtab(named)) && !has_sanitizer(survey->functions))
        add_heap(survey);
    if (module->is_program && !survey->entries->len && !has_sanitizer(survey->functions))
        add_hidden_rust(survey);
    find_pools(survey);
    add_unknown(survey, survey->members[FAMILY_POOL], ROLE_POOL);
    if (module->inside)
        find_inside(survey);
    g_array_unref(survey->functions);
    elf_end(survey->debug_file);
}

struct plan *planner_plan(struct planner *planner, const struct planned_module *module) {
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct plan_entry));
    struct survey survey = {planner, module, .entries = entries};
    GElf_Ehdr head;
    for (int i = 0; i < FAMILIES; i++)
        survey.members[i] = g_array_new(FALSE, FALSE, sizeof(struct member));
    if (gelf_getehdr(module->elf, &head) && head.e_machine == EM_X86_64 && head.e_ident[EI_CLASS] == ELFCLASS64 &&
        !functions_are_of(module->elf, "ld-linux") && !functions_are_of(module->elf, "libprof"))
        take_survey(&survey);
    for (int i = 0; i < FAMILIES; i++)
        g_array_unref(survey.members[i]);
    struct plan *plan = g_malloc0(sizeof(*plan) + entries->len * sizeof(*plan->entries));
    ARRAY_EACH (const struct plan_entry, entries, entry)
        plan->entries[plan->count++] = *entry;
    return plan;
}
