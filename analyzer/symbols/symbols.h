/* Names for the addresses in a profile. It knows nothing of the analyzer's model.
 *
 * Files are opened on the first lookup that needs them, so look up only the frames that a report uses. Everything
 * returned belongs to the `struct symbols` and lasts until it is destroyed. Strings are valid UTF-8, but may hold
 * control characters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rights;
struct symbols;
struct symbols_module;
struct symbols_jit;

struct symbols_options {
    const char *sysroot;           /* or NULL */
    const char *const *debug_dirs; /* ends in NULL; or NULL */
    const struct rights *rights;   /* of the process that plans are made for */
};

struct symbols *symbols_create(const struct symbols_options *options);
void symbols_destroy(struct symbols *symbols);

struct symbols_frame {
    const char *name;      /* "ns::Table<int>::grow": no parameters, return type or compiler suffix */
    const char *full_name; /* "ns::Table<int>::grow(unsigned long) [clone .cold]"; `name` if there is no more to say */
    const char *file;      /* or NULL */
    unsigned line;         /* or 0 */
};

/* What is at one address. */
struct symbols_place {
    bool named;          /* if not, the one frame is called like "libfoo.so+0x1a40", after the start of its function */
    bool is_folded;      /* several functions share this code, and the first frame is called like "one [or other]" */
    unsigned count;      /* at least 1 */
    uint64_t code_bytes; /* of the real function; 0 when not known */
    struct symbols_frame frames[]; /* outermost first: the real function, then those inlined into it */
};

/* An entry of a profile's `modules`. */
struct symbols_identity {
    const char *path;
    const char *build_id; /* hex, or empty */
    int64_t size, mtime_ns;
    const struct rights *rights; /* with which its files are opened */
};

/* Opens nothing. Equal identities give the same module, so many processes share the work. */
struct symbols_module *symbols_module(struct symbols *symbols, const struct symbols_identity *identity);

/* Names code. `address` is a frame's offset, as it stands in the profile. Never NULL; answers are cached. */
const struct symbols_place *symbols_lookup(struct symbols_module *module, uint64_t address);

/* Calls `visit` with the full name of each symbol of the function that holds this address. */
void symbols_each_alias(struct symbols_module *module, uint64_t address, void (*visit)(const char *name, void *data),
                        void *data);

#define SYMBOLS_OR " [or "

/* For a folded place: the same as the function that the call at the caller's address calls, or NULL. */
const struct symbols_place *symbols_unfold(struct symbols_module *module, uint64_t address,
                                           struct symbols_module *caller, uint64_t caller_address);

/* What debug information could not be read for the places so far, as a phrase that follows "libfoo.so: "; or NULL. */
const char *symbols_module_loss(struct symbols_module *module);

/* Names data, such as a global lock: "table", "table+0x28", or else "libfoo.so+0x4060". */
const char *symbols_lookup_data(struct symbols_module *module, uint64_t address);

/* Why this module's frames have no name, and the cure, as a phrase that follows "libfoo.so: ". Never NULL.
 * It is for a module that gave a place that is not `named`. */
const char *symbols_module_problem(struct symbols_module *module);

/* The process whose JIT wrote a perf map or a jitdump. The fields are the profile's keys of the same names. */
struct symbols_process {
    int64_t pid, start_unix_ns, start_monotonic_ns, duration_ns;
    bool has_ended;               /* and `duration_ns` tells when */
    const char *const *jit_files; /* ends in NULL; or NULL */
    const char *profile_folder;   /* is searched too; or NULL */
    const struct rights *rights;
};

/* Opens nothing. */
struct symbols_jit *symbols_jit(struct symbols *symbols, const struct symbols_process *process);

/* Names a frame of the shape [-1, address, first_seen_ns]. Never NULL. An unnamed one is called "[jit]". */
const struct symbols_place *symbols_jit_lookup(struct symbols_jit *jit, uint64_t address, int64_t first_seen_ns);

/* As symbols_module_problem, for a phrase that follows "[jit]: ". */
const char *symbols_jit_problem(struct symbols_jit *jit);
