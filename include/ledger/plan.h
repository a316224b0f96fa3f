/* A plan says how to redirect the entry points of one module's allocators. The analyzer makes it, with a disassembler,
 * and the library only copies it into place. Addresses are the module's own, before it is loaded. x86-64 only. */
#pragma once

#include "include/schema/kinds.h"

#include <stdint.h>

/* "RUN PATH": the run's id, and where its file of plans can be opened. */
#define PLAN_VARIABLE "LIBPROF_PLANS"

enum { PLAN_JUMP_BYTES = 5, PLAN_CODE_BYTES = 56, PLAN_FIXUPS = 4, PLAN_NAME_BYTES = 96, PLAN_ARGUMENTS = 6 };
enum { PLAN_HELPERS = 2 };

enum plan_role {
    ROLE_HEAP,
    ROLE_POOL,
    ROLE_TRIPWIRE, /* an allocator's slow path: whoever comes there past all entry points has an inlined copy of one */
    ROLE_SOURCE,   /* not redirected: code by which an allocator takes memory for itself */
    ROLE_DESTROY_HEAP, /* these three may free many blocks at once; see analyzer/redirect/allocators.txt */
    ROLE_CONTROL,
    ROLE_CONTROL_BY_MIB,
};

/* How a function differs from malloc, realloc and free; see the same file. */
enum plan_form { FORM_PLAIN, FORM_IN_PLACE, FORM_THROUGH, FORM_PAIR, FORM_TEXT, FORM_TEXT_OR_GIVEN };

/* Which argument is which, counted from 1; 0 for none. */
struct plan_shape {
    uint8_t size, count, block;
    uint8_t out;  /* points to where the new block is put; the result is then 0 or an error */
    uint8_t form; /* enum plan_form */
};

struct plan_entry {
    uint64_t address, size;
    uint64_t helpers[PLAN_HELPERS]; /* the allocator's functions that the wrapper calls, or 0 */
    uint8_t role;                   /* enum plan_role */
    uint8_t status;                 /* enum entry_status */
    uint8_t saves_registers;        /* its callers may know which registers it leaves alone */
    uint8_t is_foreign;             /* it is not glibc's */
    struct plan_shape shape;
    uint8_t replaced[PLAN_JUMP_BYTES];
    uint8_t fixups[PLAN_FIXUPS];   /* in `code`, of 32-bit distances into the module; 0 ends the list */
    uint8_t code[PLAN_CODE_BYTES]; /* does what the replaced instructions did, and goes on. Made for address 0. */
    char name[PLAN_NAME_BYTES];
};

/* Which file it is for. */
struct plan_key {
    uint64_t device, inode, size, mtime_ns;
};

struct plan {
    struct plan_key key;
    uint64_t bias; /* for a process that is attached to */
    uint64_t count;
    struct plan_entry entries[];
};

/* The file of plans is this, and then each plan that has been asked for. It only grows. */
struct plan_file {
    char run[40], request_path[52];
    uint32_t layout;
};

/* One write to the pipe at `request_path`. */
struct plan_request {
    struct plan_key key;
    uint64_t is_program;
    char path[4056];
};

static inline uint64_t plan_bytes(const struct plan *plan) {
    return sizeof(*plan) + plan->count * sizeof(*plan->entries);
}

static inline int plan_frees(struct plan_shape shape) {
    return !shape.size && shape.form < FORM_TEXT;
}

static inline int plan_redirects(const struct plan_entry *entry) {
    return entry->role != ROLE_SOURCE && entry->status <= ENTRY_UNVERIFIED;
}
