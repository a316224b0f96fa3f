/* What the library learns once about the program that it is in. A forked child keeps it. */
#pragma once

#include "preload/sys/arena.h"

/* glibc's struct mallinfo2, which headers before 2.33 lack. */
struct allocator_figures {
    size_t before[4], mapped_bytes, between[2], used_bytes, after[2];
};

/* Whose operators new and delete serve the program. Where they are mixed, the last of these counts. */
enum host_operators { OPERATORS_OF_RUNTIME, OPERATORS_OF_ALLOCATOR, OPERATORS_OF_PROGRAM };

struct host {
    char *const *arguments;
    struct range main_stack;
    struct range loader, libc, allocator; /* modules; the last is empty when it is glibc */
    struct range environment;             /* our copy of its array, to which putenv may write */
    const void *malloc;                   /* that serves the program */
    const char *allocator_path;
    const char *library_path;
    const char *library_name;                         /* of this library's file, without the folder */
    const char *single_threaded;                      /* glibc's flag; before 2.32, one that is never set */
    uintptr_t go_entry;                               /* the function through which C calls Go, or 0 */
    struct allocator_figures (*read_allocator)(void); /* or NULL */
    uint64_t static_bytes;                            /* the writable segments of the modules that it started with */
    struct range largest_segment;                     /* of those */
    void *free_sized, *free_aligned_sized;            /* the next definitions, or NULL */
    long first_user;
    enum host_operators operators;
    bool is_preloaded;          /* by LD_PRELOAD, and not by the system or the linker */
    bool under_valgrind;        /* so no thread is recorded */
    bool is_first_malloc;       /* the program's calls to malloc are bound to ours */
    bool own_malloc;            /* they are not, and the one that they reach is not redirected */
    bool has_patched_allocator; /* one that is not glibc's has its entry points redirected */
    bool has_linked_allocator;  /* and is not the module that serves malloc */
    bool watched_locks;         /* the real mutex functions are not glibc's: a race detector's, say */
    bool plain_mutexes;         /* the real mutex functions are glibc's, and leave the fields that we expect */
};

extern HIDDEN struct host host;

/* Whether it runs under a seccomp filter that it, or what started it, chose. Such a one may kill for any call that
 * docs/recording.md does not list for any time, where a container's allows the usual ones. */
bool host_is_sandboxed(void);

/* Needs the slow-path lock, and takes the loader's. */
void host_inspect(void);

/* Call it next, and again when the patches have changed. Needs the slow-path lock. */
void host_inspect_patches(void);
