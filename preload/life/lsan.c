#include "preload/life/lsan.h"

#include "common/sys.h"
#include "preload/leaks/excuses.h"
#include "preload/life/bindings.h"
#include "preload/life/settings.h"
#include "preload/state/host.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/redirect.h"
#include "preload/sys/sanitizers.h"
#include "preload/sys/self.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define PREFIX "__lsan_"

#define FUNCTION(result, name, ...)                                                                                    \
    EXPORT result versioned_lsan_##name(__VA_ARGS__);                                                                  \
    __asm__(".symver versioned_lsan_" #name ", " PREFIX #name "@LIBPROF_LSAN");                                        \
    result versioned_lsan_##name(__VA_ARGS__)

FUNCTION(void, ignore_object, const void *address) {
    excuses_add_block((uintptr_t)address);
    if (sanitizer_ignore_leak)
        sanitizer_ignore_leak(address);
}

FUNCTION(void, disable, void) {
    excuses_begin();
    if (sanitizer_disable_leaks)
        sanitizer_disable_leaks();
}

FUNCTION(void, enable, void) {
    excuses_end();
    if (sanitizer_enable_leaks)
        sanitizer_enable_leaks();
}

FUNCTION(void, register_root_region, const void *start, size_t size) {
    excuses_add_root((struct range){(uintptr_t)start, (uintptr_t)start + size});
    if (sanitizer_add_root)
        sanitizer_add_root(start, size);
}

FUNCTION(void, unregister_root_region, const void *start, size_t size) {
    excuses_remove_root((struct range){(uintptr_t)start, (uintptr_t)start + size});
    if (sanitizer_remove_root)
        sanitizer_remove_root(start, size);
}

/* Code that has found the others may call these two untested. They do what the sanitizer's do with detect_leaks=0. */
FUNCTION(void, do_leak_check, void) {
    if (sanitizer_check_leaks)
        sanitizer_check_leaks();
}

FUNCTION(int, do_recoverable_leak_check, void) {
    return sanitizer_count_leaks ? sanitizer_count_leaks() : 0;
}

/* A runtime that is linked in takes malloc, and there is no scan. */
bool lsan_is_wanted(void) {
    return !self_is_late && settings.recording.events & EVENT_LEAKS && (!sanitizer_ignore_leak || host.is_first_malloc);
}

static uintptr_t function_of(const char *name) {
    const ElfW(Sym) *symbol =
        strncmp(name, PREFIX, strlen(PREFIX)) ? NULL : dynamic_find(_DYNAMIC, (uintptr_t)self_start, name);
    return symbol ? (uintptr_t)self_start + symbol->st_value : 0;
}

static bool is_excuse(const struct import *import, void *unused) {
    (void)unused;
    return function_of(import->name) && !strstr(import->name, "leak_check");
}

/* A module that only asks for checks would gain nothing, and is left to find none. */
static bool has_excuses(const struct link_map *map) {
    return dynamic_visit_imports(map->l_ld, map->l_addr, true, is_excuse, NULL);
}

static void show_symbols(void) {
    const ElfW(Ehdr) *head = (const void *)self_start;
    struct range table = redirect_symbol_table(_DYNAMIC, (uintptr_t)self_start);
    const ElfW(Sym) *symbols = (const void *)table.start;
    size_t count = (table.end - table.start) / sizeof(*symbols);
    const char *names = dynamic_table(_DYNAMIC, (uintptr_t)self_start, DT_STRTAB);
    ElfW(Half) *versions = (void *)dynamic_table(_DYNAMIC, (uintptr_t)self_start, DT_VERSYM);
    struct range range = {(uintptr_t)versions, (uintptr_t)(versions + count)};
    int protection =
        redirect_protection_of(range, (uintptr_t)self_start, (const void *)(self_start + head->e_phoff), head->e_phnum);
    uintptr_t first_page = range.start & ~(getauxval(AT_PAGESZ) - 1);
    if (protection < 0 || SYS(mprotect, first_page, range.end - first_page, protection | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && function_of(names + symbols[i].st_name))
            versions[i] &= ~DYNAMIC_HIDDEN_VERSION;
    SYS(mprotect, first_page, range.end - first_page, protection);
}

void lsan_offer(void) {
    show_symbols();
    bindings_supply(has_excuses, function_of);
}
