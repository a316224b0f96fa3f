/* Borrows one of the target's threads, to call functions on it.
 *
 * Its state is first laid on its stack as a signal's frame. So if the analyzer dies, the thread finishes the call and
 * returns to where it was by itself. */
#pragma once

#include "analyzer/attach/places.h"

struct borrowed {
    struct target *target;
    struct tracee tracee;
    uint64_t mask, frame, errno_address;
    int saved_errno;
    GBytes *vectors; /* as xsave lays them out; NULL until the first call */
    int failure;     /* an error number, after which no call is made */
};

/* Finds a thread that is fit for the errand, and stops it. */
bool borrow_begin(struct borrowed *borrowed, struct target *target, enum errand errand, GError **error);

/* Returns its result; or 0, with `failure` set. */
uint64_t borrow_call(struct borrowed *borrowed, uint64_t function, const uint64_t arguments[6]);
#define BORROW_CALL(borrowed, function, ...) borrow_call(borrowed, function, (const uint64_t[6]){__VA_ARGS__})

/* Copies bytes into a new mapping of the target's, and returns its address or 0; unmaps it. */
uint64_t borrow_copy(struct borrowed *borrowed, const void *bytes, size_t size);
void borrow_drop(struct borrowed *borrowed, uint64_t address, size_t size);

/* Sets the error if a call has failed. */
bool borrow_check(const struct borrowed *borrowed, GError **error);

/* Puts the thread back as it was. All zeros, or a second call, is fine too. */
void borrow_end(struct borrowed *borrowed);
typedef struct borrowed Borrowed;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Borrowed, borrow_end)
