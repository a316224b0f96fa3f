/* Says what a thread is in the midst of, by its stack. */
#pragma once

#include "analyzer/attach/tracee.h"

struct place {
    GArray *frames; /* struct remote_frame, innermost first, up to that of a signal */
    bool is_whole, is_asleep;
    unsigned in_glibc; /* how many of the innermost frames are glibc's */
    const char *call;  /* the function by which it entered glibc, interned; empty if that is not known */
    long number;       /* of the system call, or -1 */
    uint64_t pc;
    struct place *interrupted; /* by the signal whose handler this is in; or NULL */
};

void place_of_stopped(struct place *place, const struct target *target, const struct tracee *tracee);
void place_of_sleeper(struct place *place, const struct target *target, int tid, const struct remote_call *call);
void place_deinit(struct place *place);
typedef struct place Place;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_deinit)

/* The next three look at what a signal has interrupted too. */

/* Whether it is in the loader or in malloc's allocator, and so may hold one of their locks. */
bool place_holds_up_loading(const struct place *place, const struct target *target);

/* Whether it is in one of glibc's functions that take a lock which dlopen needs. */
bool place_holds_up_glibc(const struct place *place);

/* Whether it is running the library's code, or glibc's for the library. */
bool place_is_in_library(const struct place *place, const struct target *target);

/* What a thread is borrowed for. */
enum errand {
    ERRAND_LIBRARY,       /* only the library's own code, which takes no lock of the program's or of glibc's */
    ERRAND_GLIBC,         /* dlopen and its like; every doubt counts against a thread */
    ERRAND_GLIBC_LENIENT, /* the same, once no thread has been beyond doubt */
};

/* Why the thread may not be borrowed here, as a phrase that follows "is"; or NULL. */
const char *place_find_objection(const struct place *place, const struct target *target, const struct tracee *tracee,
                                 enum errand errand);
