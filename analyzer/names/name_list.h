/* What is known of other projects' code by name: names.txt, which is built in, and then the user's files of that form.
 */
#pragma once

#include "analyzer/names/names.h"

/* docs/analyzer.md describes them. */
enum name_kind {
    NAME_NONE,
    NAME_WRAPPER,
    NAME_WRAPPER_RUST,
    NAME_WRAPPER_FILE,
    NAME_WRAPPER_MODULE,
    NAME_RUNTIME,
    NAME_CONTAINER,
    NAME_ALLOCATOR,
    NAME_MANAGED,
    NAME_JIT_RUNTIME,
    NAME_JIT_PACKAGE,
    NAME_TEST_RUNNER,
    NAME_BUILD_TOOL,
    NAME_LOCK,
    NAME_LOCK_METHOD,
    NAME_UNLOCK,
    NAME_CONDITION,
    NAME_KINDS
};

/* It lasts until the program ends. */
struct name_list *name_list_built_in(void);

/* The built-in list, extended by the NULL-terminated files. Errors start with the path. */
struct name_list *name_list_read(const char *const *paths, GError **error);
void name_list_destroy(struct name_list *list);

/* False for a NULL name. */
bool name_list_has(struct name_list *list, enum name_kind kind, const char *name);

/* Whether it is generated code whose file or function is listed. */
bool name_list_has_jit(struct name_list *list, enum name_kind kind, const struct location *location);

/* A wrapper is never the answer to "where does this cost come from?". */
bool name_list_has_wrapper(struct name_list *list, const struct location *location);

/* The C and C++ runtimes, the loader and the allocators. False for NULL. */
bool name_list_has_runtime(struct name_list *list, const struct module *module);

/* Of the kinds from NAME_LOCK on, that of the last line that matches; or NAME_NONE. */
enum name_kind name_list_lock_kind(struct name_list *list, const char *name);
