/* Gives frames their names, when first asked. Everything here is interned, so pointers can be compared,
 * and lives as long as the profile. Strings are printable. */
#pragma once

#include "analyzer/profile/profile.h"

enum function_kind {
    FUNCTION_NAMED,
    FUNCTION_UNNAMED, /* "libfoo.so+0x1a20", by the function's start */
    FUNCTION_CALL,    /* the wrapped call: "malloc" */
    FUNCTION_MARKER,  /* "[cut]" */
};

struct function {
    const char *name;      /* qualified, without parameters */
    const char *full_name; /* with them */
    enum function_kind kind;
    uint32_t id; /* dense, from 0 */
};

/* A line of a function. */
struct location {
    const struct function *function;
    const char *file;            /* NULL when not known */
    int line;                    /* 0 when not known */
    bool inlined;                /* into the location outside it */
    const struct module *module; /* or NULL */
    uint32_t id;                 /* dense, from 0 */
    int64_t code_bytes;          /* of its function; 0 when not known, or inlined */
    bool is_python;
};

struct frame_names {
    bool is_folded;                     /* see names_of_stack */
    size_t count;                       /* at least 1 */
    const struct location *locations[]; /* outermost first */
};

struct names_options {
    char *sysroot;     /* or NULL */
    char **debug_dirs; /* NULL-terminated, or NULL */
};

struct names *names_create(const struct names_options *options);
void names_destroy(struct names *names);

const struct frame_names *names_of_frame(struct names *names, const struct process *process, int32_t frame);

/* NULL if they have not been asked for yet. */
const struct frame_names *names_if_known(const struct process *process, int32_t frame);

/* Those of its innermost frame. Where several functions share that code, its caller may tell which it is. */
const struct frame_names *names_of_stack(struct names *names, const struct process *process, int32_t stack);

/* A new array of the names that the frame's real function has in its module's symbols, such as __strdup for strdup.
 * Empty where several functions share the code. */
GPtrArray *names_aliases(struct names *names, const struct process *process, int32_t frame);

/* As names_of_frame, for the address of a global: "q_lock", "table+0x40", "libfoo.so+0x4010". */
const struct frame_names *names_of_data(struct names *names, const struct process *process, int32_t frame);

/* "Table<int, Hash<int> >::grow" becomes "Table<...>::grow". Brackets that do not pair up leave the name alone. */
const char *names_without_templates(const struct function *function);

/* A name that outlives a rebuild: the function's, or "[libfoo.so]" for all the unnamed code of a module. Interned. */
const char *names_lasting(const struct location *location);

/* For names that were saved with a profile. The location's `id` is ignored. */
const struct function *names_intern_function(struct names *names, const char *name, const char *full_name,
                                             enum function_kind kind);
const struct location *names_intern_location(struct names *names, const struct location *location);
const struct frame_names *names_keep(struct names *names, const struct location *const *locations, size_t count);

/* Why a module left a frame that was asked for without a name, or NULL. The module NULL stands for JIT code. */
const char *names_module_problem(struct names *names, const struct module *module);
void names_set_problem(struct names *names, const struct module *module, const char *problem);

/* What of a module's debug information could not be read for the frames that were asked for, or NULL. */
const char *names_module_loss(struct names *names, const struct module *module);
void names_set_loss(struct names *names, const struct module *module, const char *loss);
