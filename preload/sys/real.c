#include "preload/sys/real.h"

#include "common/text.h"
#include "preload/sys/cold.h"
#include "preload/sys/cpu.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/self.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

extern HIDDEN struct real first_real[] __asm__("__start_libprof_real");
extern HIDDEN struct real end_of_reals[] __asm__("__stop_libprof_real");
extern HIDDEN const struct real_since first_since[] __asm__("__start_libprof_since");
extern HIDDEN const struct real_since end_of_since[] __asm__("__stop_libprof_since");

static bool is_too_new(const struct real *real) {
    for (const struct real_since *since = first_since; since < end_of_since; since++) {
        const char *minor = since->real == real ? gnu_get_libc_version() + strlen("2.") : NULL;
        if (minor)
            return text_read_number(&minor, 10) < since->minor;
    }
    return false;
}

static void *look_up(const char *name) {
    /* Before glibc 2.36, dlsym finds the conditions of LinuxThreads. */
    bool has_older = !strncmp(name, "pthread_cond_", 13) && !strstr(name, "clock");
    void *function = has_older ? dlvsym(RTLD_NEXT, name, CPU_CONDITIONS_VERSION) : NULL;
    return function ?: dlsym(RTLD_NEXT, name);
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
        STORE(real->function, is_too_new(real) ? NULL : look_up(real->name));
    STORE(done, true);
}

/* A distribution may have added a function to an older glibc. */
void *real_find(const struct real *real) {
    real_resolve();
    return real->function ?: look_up(real->name);
}

void real_clear_error(void) {
    look_up("free");
}

static bool is_stub_at(const struct import *import, void *address) {
    return import->symbol->st_value == (uintptr_t)address;
}

/* A program that is not PIE and takes the function's address has a stub, which leads to the first library. */
bool real_is_ours(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    const struct link_map *program = ((const struct r_debug *)dlsym(RTLD_NEXT, "_r_debug"))->r_map;
    return self_contains((uintptr_t)function) ||
           (function && !program->l_addr && dynamic_visit_imports(program->l_ld, 0, false, is_stub_at, function));
}
