/* These define exported wrappers. */
#pragma once

#include "preload/calls/wait.h"

/* Begins the definition of the wrapper of `name`, whatever its prototype. */
#define ANY_WRAPPER(name)                                                                                              \
    REAL_DECLARE(name);                                                                                                \
    ANY_WRAPPER_ALONE(name)

/* The same where the real function is declared already. */
#define ANY_WRAPPER_ALONE(name)                                                                                        \
    EXPORT long wrap_##name(ANY_PARAMETERS) __asm__(#name);                                                            \
    long wrap_##name(ANY_PARAMETERS)

/* The same where glibc has other code for each version of `name`, and `id` tells our wrappers apart. `mark` is "@@" for
 * the version that is linked today, and "@" for an older one. */
#define VERSION_WRAPPER(id, name, mark, version)                                                                       \
    static REAL_DEFINE_AS(id, name);                                                                                   \
    REAL_VERSION(id, version)                                                                                          \
    EXPORT long versioned_##id(ANY_PARAMETERS);                                                                        \
    __asm__(".symver versioned_" #id ", " #name mark version);                                                         \
    long versioned_##id(ANY_PARAMETERS)

#define ANY_REAL(name) ((any_function *)real_function(&real_##name))

/* A wrapper that records `name` under `label`, the name in the program's source, when `condition` holds. */
#define WAITS_IF(name, label, kind, target, condition)                                                                 \
    ANY_WRAPPER(name) {                                                                                                \
        return (condition) ? wait_call(CALLER(#label), &real_##name, kind, target, ANY_ARGUMENTS)                      \
                           : ANY_REAL(name)(ANY_ARGUMENTS);                                                            \
    }
#define WAITS_AS(name, label, kind) WAITS_IF(name, label, kind, ON_NOTHING, true)
#define WAITS(name, kind) WAITS_AS(name, name, kind)

/* The same for a call whose first argument is a descriptor. */
#define TRANSFERS_AS(name, label, kind) WAITS_IF(name, label, kind, ON_DESCRIPTOR(a), true)
#define TRANSFERS(name, kind) TRANSFERS_AS(name, name, kind)

/* For a function with a seventh argument, which x86-64 passes on the stack. */
#define WAITS_WITH_SEVEN(name, label, kind, target)                                                                    \
    REAL_DECLARE(name);                                                                                                \
    EXPORT long wrap_##name(ANY_PARAMETERS, long g) __asm__(#name);                                                    \
    long wrap_##name(ANY_PARAMETERS, long g) {                                                                         \
        WAIT_DECLARE();                                                                                                \
        wait_begin(&wait, CALLER(#label), kind, target);                                                               \
        long result;                                                                                                   \
        do {                                                                                                           \
            local.is_cut_short = false;                                                                                \
            result = ((long (*)(ANY_PARAMETERS, long))real_function(&real_##name))(ANY_ARGUMENTS, g);                  \
        } while (wait_is_cut_short(kind, result));                                                                     \
        return result;                                                                                                 \
    }
