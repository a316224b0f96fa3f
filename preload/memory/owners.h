/* Divides the process's private, writable memory by who took it. Needs the slow-path lock, and private descriptors. */
#pragma once

#include "preload/sys/arena.h"

enum owner {
    OWNER_DATA,      /* a module's globals that come from its file */
    OWNER_BSS,       /* the rest of them */
    OWNER_MAPPING,   /* the program, by a wrapped call */
    OWNER_BREAK,     /* the same, by moving the break */
    OWNER_RAW_BREAK, /* the same, by an inline system call */
    OWNER_UNKNOWN,   /* a thread's stack, the loader's, or from an inline system call */
    OWNER_HEAP,      /* malloc, as far as is known */
    OWNER_CODE,      /* not writable, but executable */
};

struct piece {
    struct range range;
    enum owner owner;
    uint32_t caller; /* the frame that mapped it, or 0 */
    bool follows_guard;
};

/* Calls `visit` with each piece, in order. The library's own memory and the first stack are left out. */
void owners_visit(void (*visit)(const struct piece *piece, void *context), void *context);

/* The frame that made the wrapped call of this stack, or 0. */
uint32_t owners_caller_of(uint32_t stack);
