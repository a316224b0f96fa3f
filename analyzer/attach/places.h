/* Says what a thread is in the midst of, by its stack. */
#pragma once

#include "analyzer/attach/tracee.h"

struct place {
    GArray *frames; /* struct remote_frame, innermost first */
    bool is_whole;
    unsigned in_glibc; /* how many of the innermost frames are glibc's */
    const char *call;  /* the function by which it entered glibc, interned; empty if that is not known */
};

void place_of_stopped(struct place *place, const struct target *target, const struct tracee *tracee);
void place_of_sleeper(struct place *place, const struct target *target, int tid, const struct remote_call *call);
void place_deinit(struct place *place);
typedef struct place Place;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_deinit)

/* Whether it is in the loader or in malloc's allocator, and so may hold one of their locks. */
bool place_holds_up_loading(const struct place *place, const struct target *target);

/* Whether it may be in a signal handler. */
bool place_is_in_handler(const struct place *place, const struct target *target);

/* Whether it is running the library's code, or glibc's for the library. */
bool place_is_in_library(const struct place *place, const struct target *target, const struct tracee *tracee);

/* Whether the thread may be made to call dlopen here. Unless `is_lenient`, every doubt counts against it. */
bool place_is_safe(const struct place *place, const struct target *target, const struct tracee *tracee,
                   bool is_lenient);
