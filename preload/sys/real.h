/* The functions that the wrappers forward to: the next definition after this library's. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct real {
    void *function;
    const char *name;
};

struct real_version {
    const struct real *real;
    const char *version;
};

/* Declares that this file calls REAL(name). A failed look-up allocates, so glibc 2.28 must have it, or see SINCE. */
#define REAL_DECLARE(name) static REAL_DEFINE(name)

/* For one that several files share. */
#define REAL_DEFINE(name) REAL_DEFINE_AS(name, name)
#define REAL_DEFINE_AS(id, name) struct real real_##id __attribute__((section("libprof_real"), used)) = {0, #name}
#define REAL_SHARE(name) extern HIDDEN struct real real_##name

#define REAL(name) ((__typeof__(&(name)))real_function(&real_##name))

/* For a caller that knows that the library has started. */
#define REAL_RESOLVED(name) ((__typeof__(&(name)))real_##name.function)

/* Makes real_##id that version of its function. Otherwise it is dlsym's choice, which before glibc 2.36 is the oldest.
 */
#define REAL_VERSION(id, version)                                                                                      \
    static const struct real_version version_of_##id                                                                   \
        __attribute__((section("libprof_version"), used)) = {&real_##id, version};

/* Exports a wrapper only under this version of glibc's, so that calls of any other pass it by. exports.map.in lists
 * these names and versions. */
#define ONLY_VERSION(name, version) REAL_VERSION(name, version) EXPORT_VERSION(name, first, version)

/* For a function that came after glibc 2.28. A program that looks for the name then finds it only where there is a real
 * one. */
#define SINCE(name, minor) ONLY_VERSION(name, "GLIBC_2." #minor)

/* The same for one that got a second version as libpthread became part of libc. */
#define THREADS_SINCE(name, minor) SINCE(name, minor) EXPORT_VERSION(name, second, "GLIBC_2.34")

#define EXPORT_VERSION(name, tag, version)                                                                             \
    __asm__(".globl versioned_" #tag "_" #name "\n.set versioned_" #tag "_" #name ", " #name "\n"                      \
            ".symver versioned_" #tag "_" #name ", " #name "@" version);

/* Both ABIs pass the first six integers and pointers in registers, variadic or not, so one shape forwards them all.
 * test_wrappers.py compares each wrapper's shape with glibc's prototype. */
#define ANY_PARAMETERS long a, long b, long c, long d, long e, long f
#define ANY_ARGUMENTS a, b, c, d, e, f
typedef long any_function(ANY_PARAMETERS);

/* Looks every function up at once, the first time: dlsym takes the loader's lock, which a later hook must not. */
void real_resolve(void);

void *real_find(const struct real *real);

INLINE void *real_function(const struct real *real) {
    return LIKELY(real->function) ? real->function : real_find(real);
}

/* The real function of any name, or NULL. The version may be NULL. It takes the loader's lock. */
void *real_look_up(const char *name, const char *version);

/* Lets the wrappers pass by the patches of their real functions, which would only record each call again. */
void real_pass_patches(void);
void real_pass_patch(struct real *real);

/* What the program's calls to this name reach; for a wrapper of ours, any address in this library. */
void *real_first(const char *name);

/* Whether the program's calls to this name reach this library's wrapper. */
bool real_is_ours(const char *name);

/* Keeps our failed look-ups from the host's dlerror. */
void real_clear_error(void);
