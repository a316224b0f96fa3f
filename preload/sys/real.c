#include "preload/sys/real.h"

#include "common/text.h"
#include "preload/sys/cold.h"
#include "preload/sys/cpu.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/patches.h"
#include "preload/sys/self.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

extern HIDDEN struct real first_real[] __asm__("__start_libprof_real");
extern HIDDEN struct real end_of_reals[] __asm__("__stop_libprof_real");
extern HIDDEN const struct real_since first_since[] __asm__("__start_libprof_since");
extern HIDDEN const struct real_since end_of_since[] __asm__("__stop_libprof_since");

bool self_is_late;

static bool is_too_new(const struct real *real) {
    for (const struct real_since *since = first_since; since < end_of_since; since++) {
        const char *minor = since->real == real ? gnu_get_libc_version() + strlen("2.") : NULL;
        if (minor)
            return text_read_number(&minor, 10) < since->minor;
    }
    return false;
}

static void *look_up_in(void *scope, const char *name) {
    /* Before glibc 2.36, dlsym finds the conditions of LinuxThreads. */
    bool has_older = !strncmp(name, "pthread_cond_", 13) && !strstr(name, "clock");
    void *function = has_older ? dlvsym(scope, name, CPU_CONDITIONS_VERSION) : NULL;
    return function ?: dlsym(scope, name);
}

static bool is_in_program(void *function) {
    Dl_info info;
    struct link_map *map = NULL;
    return dladdr1(function, &info, (void **)&map, RTLD_DL_LINKMAP) && map && !map->l_prev;
}

/* Loaded late, the library has only glibc after it. It takes what would have come next had it been preloaded. */
void *real_look_up(const char *name) {
    void *next = look_up_in(RTLD_NEXT, name);
    void *first = self_is_late ? look_up_in(RTLD_DEFAULT, name) : NULL;
    return first && first != next && !self_contains((uintptr_t)first) && !is_in_program(first) ? first : next;
}

void real_resolve(void) {
    static bool begun, done;
    if (LOAD(done))
        return;
    COLD_SCOPE();
    if (begun)
        return;
    begun = true;
    for (struct real *real = first_real; real < end_of_reals; real++)
        STORE(real->function, is_too_new(real) ? NULL : real_look_up(real->name));
    STORE(done, true);
}

/* A distribution may have added a function to an older glibc. */
void *real_find(const struct real *real) {
    real_resolve();
    return real->function ?: real_look_up(real->name);
}

void real_clear_error(void) {
    look_up_in(RTLD_NEXT, "free");
}

void real_pass_patches(void) {
    for (struct real *real = first_real; real < end_of_reals; real++) {
        const struct patch *patch = patches_at(real->function);
        if (patch && patch->plan.role == ROLE_HEAP)
            STORE(real->function, (void *)patch_original(patch));
    }
}

static bool is_stub_at(const struct import *import, void *address) {
    return import->symbol->st_value == (uintptr_t)address;
}

/* A program that is not PIE and takes the function's address has a stub, which leads to the first library. */
static bool is_stub(void *function) {
    const struct link_map *program = ((const struct r_debug *)dlsym(RTLD_NEXT, "_r_debug"))->r_map;
    return function && !program->l_addr && dynamic_visit_imports(program->l_ld, 0, false, is_stub_at, function);
}

void *real_first(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    return is_stub(function) ? self_is_late ? real_look_up(name) : self_start : function;
}

bool real_is_ours(const char *name) {
    return self_contains((uintptr_t)real_first(name));
}
