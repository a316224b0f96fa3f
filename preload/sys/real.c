#include "preload/sys/real.h"

#include "common/text.h"
#include "preload/sys/cpu.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/patches.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

extern HIDDEN struct real first_real[] __asm__("__start_libprof_real");
extern HIDDEN struct real end_of_reals[] __asm__("__stop_libprof_real");
extern HIDDEN const struct real_version first_version[] __asm__("__start_libprof_version");
extern HIDDEN const struct real_version end_of_versions[] __asm__("__stop_libprof_version");

bool self_is_late;

static const char *version_of(const struct real *real) {
    for (const struct real_version *entry = first_version; entry < end_of_versions; entry++)
        if (entry->real == real)
            return entry->version;
    return NULL;
}

static uint64_t minor_of(const char *version) {
    const char *minor = strchr(version, '.') + 1;
    return text_read_number(&minor, 10);
}

static const struct link_map *program_module(void) {
    return ((const struct r_debug *)dlsym(RTLD_NEXT, "_r_debug"))->r_map;
}

/* The modules up to libc came with the program and never leave, so that part of the list needs no lock. */
static const struct link_map *libc_module(void) {
    const struct link_map *map = program_module();
    while (map && !text_ends_with(map->l_name, "/libc.so.6"))
        map = map->l_next;
    return map;
}

/* dladdr reads all of a module's symbols, and nearly every function is libc's. Its code lies below its dynamic section.
 */
static const struct link_map *module_of(void *function) {
    static const struct link_map *known;
    const struct link_map *libc = LOAD(known) ?: libc_module();
    STORE(known, libc);
    if (libc && libc->l_addr && (uintptr_t)function >= libc->l_addr && function < (void *)libc->l_ld)
        return libc;
    Dl_info info;
    struct link_map *map = NULL;
    return dladdr1(function, &info, (void **)&map, RTLD_DL_LINKMAP) ? map : NULL;
}

static bool is_loaded_before(void *one, void *other) {
    const struct link_map *first = module_of(one), *map = module_of(other);
    while (map && (map = map->l_prev) && map != first)
        continue;
    return map;
}

/* As the loader binds a call: to that version, unless an earlier module defines the name with none, as a sanitizer
 * does. dlvsym alone passes over such a module. */
static void *look_up_in(void *scope, const char *name, const char *version) {
    void *exact = version ? dlvsym(scope, name, version) : NULL;
    void *any = dlsym(scope, name);
    return !exact || (any && any != exact && is_loaded_before(any, exact)) ? any : exact;
}

static bool is_in_program(void *function) {
    const struct link_map *map = module_of(function);
    return map && !map->l_prev;
}

/* Loaded late, the library has only glibc after it. It takes what would have come next had it been preloaded. */
void *real_look_up(const char *name, const char *version) {
    void *next = look_up_in(RTLD_NEXT, name, version);
    void *first = self_is_late ? look_up_in(RTLD_DEFAULT, name, version) : NULL;
    return first && first != next && !self_contains((uintptr_t)first) && !is_in_program(first) ? first : next;
}

void real_resolve(void) {
    static bool begun, done;
    if (LOAD(done))
        return;
    SLOW_PATH_SCOPE();
    if (begun)
        return;
    begun = true;
    for (struct real *real = first_real; real < end_of_reals; real++) {
        const char *version = version_of(real);
        if (!version || minor_of(version) <= minor_of(gnu_get_libc_version()))
            STORE(real->function, real_look_up(real->name, version));
    }
    STORE(done, true);
}

/* A distribution may have added a function to an older glibc. */
void *real_find(const struct real *real) {
    real_resolve();
    return real->function ?: real_look_up(real->name, NULL);
}

void real_clear_error(void) {
    look_up_in(RTLD_NEXT, "free", NULL);
}

void real_pass_patch(struct real *real) {
    const struct patch *patch = patches_at(real->function);
    if (patch && patch->plan.role == ROLE_HEAP)
        STORE(real->function, (void *)patch_original(patch));
}

void real_pass_patches(void) {
    for (struct real *real = first_real; real < end_of_reals; real++)
        real_pass_patch(real);
}

static bool is_stub_at(const struct import *import, void *address) {
    return import->symbol->st_value == (uintptr_t)address;
}

/* A program that is not PIE and takes the function's address has a stub, which leads to the first library. */
static bool is_stub(void *function) {
    const struct link_map *program = program_module();
    return function && !program->l_addr && dynamic_visit_imports(program->l_ld, 0, false, is_stub_at, function);
}

void *real_first(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    return is_stub(function) ? self_is_late ? real_look_up(name, NULL) : self_start : function;
}

bool real_is_ours(const char *name) {
    return self_contains((uintptr_t)real_first(name));
}
