/* Holds libprof's record against what the kernel and the allocator saw, and says what it missed. */
#pragma once

#include "analyzer/view/view.h"

#define UNSEEN_ALLOCATOR_CURE "`analyzer run` sees more, on x86-64 and if the program has its symbols"

enum unseen_kind {
    UNSEEN_NAMESPACE,    /* the heap of another copy of libc */
    UNSEEN_ALLOCATOR,    /* that of an allocator which is linked in, and shows only as mappings */
    UNSEEN_SUBALLOCATED, /* the same, known only by how its memory looks */
    UNSEEN_BLOCKS,       /* what glibc's allocator has handed out beyond the record */
    UNSEEN_RESIDENT,     /* memory that is neither heap nor mappings */
    UNSEEN_KINDS
};

struct unseen {
    enum unseen_kind kind;
    int64_t bytes;
    const char *text; /* how much, and the likely cause, to follow the process's name. Interned. */
};

/* Whether it stands in the way of a baseline. What is only a guess does not, as a baseline holds the resident peak. */
static inline bool unseen_is_sure(const struct unseen *unseen) {
    return unseen->kind != UNSEEN_RESIDENT && unseen->kind != UNSEEN_SUBALLOCATED;
}

/* A new array of struct unseen. Differences that are too small to tell from overhead are left out. */
GArray *unseen_in_process(struct view *view, const struct process *process);

/* How much higher the metric may be because of it: 0, its bytes, or INT64_MAX. */
int64_t unseen_reach(const struct unseen *unseen, const struct metric *metric);

#define UNSEEN_CHILD_CAUSES "probably they were started by inline system calls, or wrote their profiles elsewhere"
