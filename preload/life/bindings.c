#include "preload/life/bindings.h"

#include "common/sys.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/real.h"
#include "preload/sys/redirect.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum end { REAL_END, WRAPPER_END };

struct binding {
    const char *name;
    uintptr_t ends[2];
    bool keeps_address;
};

static struct {
    struct binding *all;
    size_t count;
} bindings;

/* One module's. */
struct change {
    enum end to;
    bool (*is_supplied)(const struct link_map *map); /* these two are for bindings_supply */
    uintptr_t (*supply)(const char *name);
    const struct link_map *map;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    struct range read_only; /* the pages that the loader protects once it has filled them in */
    bool is_unprotected, is_at_call;
};

static bool is_left_out(const char *name) {
    return !strncmp(name, "_Z", 2) || !strncmp(name, "__asan", 6) || strstr(name, "memalign") || strstr(name, "free") ||
           (strstr(name, "alloc") && !strstr(name, "fallocate"));
}

/* The version under which one of this library's symbols is exported, or NULL. */
static const char *version_of(size_t symbol, const char *names) {
    const ElfW(Half) *indexes = dynamic_table(_DYNAMIC, (uintptr_t)self_start, DT_VERSYM);
    const ElfW(Verdef) *version = dynamic_table(_DYNAMIC, (uintptr_t)self_start, DT_VERDEF);
    while (version->vd_next && version->vd_ndx != (indexes[symbol] & ~DYNAMIC_HIDDEN_VERSION))
        version = (const void *)((const char *)version + version->vd_next);
    const ElfW(Verdaux) *name = (const void *)((const char *)version + version->vd_aux);
    return version->vd_flags & VER_FLG_BASE ? NULL : names + name->vda_name;
}

void bindings_init(void) {
    struct range table = redirect_symbol_table(_DYNAMIC, (uintptr_t)self_start);
    const char *names = dynamic_table(_DYNAMIC, (uintptr_t)self_start, DT_STRTAB);
    if (!(bindings.all = arena_map(table.end - table.start)))
        return;
    for (const ElfW(Sym) *symbol = (const void *)table.start; (uintptr_t)(symbol + 1) <= table.end; symbol++) {
        const char *name = names + symbol->st_name;
        bool is_wrapper = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
        size_t index = (size_t)(symbol - (const ElfW(Sym) *)table.start);
        void *real = is_wrapper && !is_left_out(name) ? real_look_up(name, version_of(index, names)) : NULL;
        if (real)
            bindings.all[bindings.count++] =
                (struct binding){name, {(uintptr_t)real, (uintptr_t)self_start + symbol->st_value}, false};
    }
    real_clear_error();
}

static uintptr_t choose(uintptr_t function, const char *name, const void *context) {
    const struct change *change = context;
    enum end to = change->to;
    if (change->supply)
        return change->supply(name) ?: function;
    for (const struct binding *binding = bindings.all; binding < bindings.all + bindings.count; binding++)
        if (binding->ends[!to] == function && !strcmp(binding->name, name) &&
            (!binding->keeps_address || change->is_at_call || to == REAL_END))
            return binding->ends[to];
    return function;
}

static int protection_at(const struct change *change, uintptr_t address) {
    return redirect_protection_of((struct range){address, address + 1}, change->map->l_addr, change->segments,
                                  change->segment_count);
}

static void change_symbols(struct change *change) {
    size_t at = 0;
    while (at < bindings.count && protection_at(change, bindings.all[at].ends[REAL_END]) < 0)
        at++;
    if (at < bindings.count)
        redirect_symbols(change->map, change->segments, change->segment_count, choose, change);
}

static bool protect(const struct change *change, int protection) {
    return SYS(mprotect, change->read_only.start, change->read_only.end - change->read_only.start, protection) == 0;
}

/* The word may be a variable that the program is assigning to. */
static bool change_word(const struct import *import, void *context) {
    struct change *change = context;
    uintptr_t *word = (uintptr_t *)import->slot;
    if (protection_at(change, (uintptr_t)word) != (PROT_READ | PROT_WRITE) || (uintptr_t)word % sizeof(*word))
        return false;
    uintptr_t old = PEEK(*word);
    change->is_at_call = import->is_call;
    uintptr_t new = choose(old, import->name, change);
    if (new != old && (!range_contains(&change->read_only, (uintptr_t)word) ||
                       (change->is_unprotected = change->is_unprotected || protect(change, PROT_READ | PROT_WRITE))))
        SWAP_IF(*word, old, new);
    return false;
}

/* The kernel adds zero to the word, and has nobody to wake. */
static bool is_writable(uintptr_t address) {
    static uint32_t nowhere;
    return SYS(futex, &nowhere, FUTEX_WAKE_OP_PRIVATE, 0, 0, address, FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >=
           0;
}

/* A module whose pages are not protected yet is being loaded by another thread, which must find them so. */
static void change_words(struct change *change) {
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (const ElfW(Phdr) *segment = change->segments; segment < change->segments + change->segment_count; segment++) {
        uintptr_t start = change->map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            change->read_only = (struct range){start & page_mask, (start + segment->p_memsz) & page_mask};
    }
    if (change->read_only.start < change->read_only.end && is_writable(change->read_only.start))
        return;
    dynamic_visit_imports(change->map->l_ld, change->map->l_addr, true, change_word, change);
    if (change->is_unprotected)
        protect(change, PROT_READ);
}

static void supply_words(struct change *change) {
    if (change->is_supplied(change->map))
        change_words(change);
}

static const struct link_map *first_module(void) {
    struct object self;
    const struct link_map *map = objects_find((uintptr_t)self_start, &self) ? self.map : NULL;
    while (map && map->l_prev)
        map = map->l_prev;
    return map;
}

static void each_module(void (*apply)(struct change *), struct change model) {
    for (const struct link_map *map = first_module(); map; map = map->l_next) {
        struct change change = model;
        change.map = map;
        struct object object;
        if (map->l_ld != _DYNAMIC && objects_find((uintptr_t)map->l_ld, &object) &&
            (change.segments = objects_segments(&object, &change.segment_count)))
            apply(&change);
    }
}

/* The symbols go first, so that a module which is loaded meanwhile gets the right ones. */
static int change_all(struct dl_phdr_info *first, size_t size, void *to) {
    (void)first, (void)size;
    each_module(change_symbols, (struct change){.to = (enum end)(uintptr_t)to});
    each_module(change_words, (struct change){.to = (enum end)(uintptr_t)to});
    return 1;
}

void bindings_redirect(const char *compared) {
    for (struct binding *binding = bindings.all; binding < bindings.all + bindings.count; binding++) {
        size_t length = strlen(binding->name);
        const char *at = compared;
        while ((at = strstr(at, binding->name)) && (at[-1] != ' ' || at[length] != ' '))
            at++;
        binding->keeps_address = at;
    }
    dl_iterate_phdr(change_all, (void *)WRAPPER_END);
}

void bindings_restore(bool is_alone) {
    if (is_alone)
        change_all(NULL, 0, (void *)REAL_END);
    else
        dl_iterate_phdr(change_all, (void *)REAL_END);
}

void bindings_supply(bool (*is_supplied)(const struct link_map *map), uintptr_t (*supply)(const char *name)) {
    each_module(supply_words, (struct change){.is_supplied = is_supplied, .supply = supply});
}
