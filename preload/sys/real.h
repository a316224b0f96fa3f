/* The functions that the wrappers forward to: the next definition after this library's. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct real {
    void *function;
    const char *name;
};

struct real_since {
    const struct real *real;
    uint64_t minor; /* of the first glibc that has it */
};

/* Declares that this file calls REAL(name). A failed look-up allocates, so glibc 2.28 must have it, or see SINCE. */
#define REAL_DECLARE(name) static REAL_DEFINE(name)

/* For one that several files share. */
#define REAL_DEFINE(name) struct real real_##name __attribute__((section("libprof_real"), used)) = {0, #name}
#define REAL_SHARE(name) extern HIDDEN struct real real_##name

#define REAL(name) ((__typeof__(&(name)))real_function(&real_##name))

/* For a caller that knows that the library has started. */
#define REAL_RESOLVED(name) ((__typeof__(&(name)))real_##name.function)

/* Exports the wrapper of a function that came after glibc 2.28 only under glibc's own version of it. A program that
 * looks for the name then finds it only where there is a real one. exports.map lists these names and versions. */
#define SINCE(name, minor)                                                                                             \
    static const struct real_since first_##name                                                                        \
        __attribute__((section("libprof_since"), used)) = {&real_##name, minor};                                       \
    VERSIONED(name, minor)

/* The same for one that got a second version as libpthread became part of libc. */
#define THREADS_SINCE(name, minor) SINCE(name, minor) VERSIONED(name, 34)

#define VERSIONED(name, minor) VERSIONED_AS(name, minor, "GLIBC_2." #minor)
#define VERSIONED_AS(name, tag, version)                                                                               \
    __asm__(".globl since_" #tag "_" #name "\n.set since_" #tag "_" #name ", " #name "\n"                              \
            ".symver since_" #tag "_" #name ", " #name "@" version);

/* Both ABIs pass the first six integers and pointers in registers, variadic or not, so one shape forwards them all. */
#define ANY_PARAMETERS long a, long b, long c, long d, long e, long f
#define ANY_ARGUMENTS a, b, c, d, e, f
typedef long any_function(ANY_PARAMETERS);

/* Looks every function up at once, the first time: dlsym takes the loader's lock, which a later hook must not. */
void real_resolve(void);

void *real_find(const struct real *real);

INLINE void *real_function(const struct real *real) {
    return LIKELY(real->function) ? real->function : real_find(real);
}

/* The real function of any name, or NULL. It takes the loader's lock. */
void *real_look_up(const char *name);

/* Lets the wrappers pass by the patches of their real functions, which would only record each call again. */
void real_pass_patches(void);

/* What the program's calls to this name reach; for a wrapper of ours, any address in this library. */
void *real_first(const char *name);

/* Whether the program's calls to this name reach this library's wrapper. */
bool real_is_ours(const char *name);

/* Keeps our failed look-ups from the host's dlerror. */
void real_clear_error(void);
