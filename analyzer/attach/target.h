/* The process that is being attached to: its memory and its modules. */
#pragma once

#include "analyzer/wall/remote.h"

enum code_owner { OWNER_HOST, OWNER_GLIBC, OWNER_LOADER, OWNER_LIBPROF };

struct area {
    uint64_t start, end;
    bool is_code, is_main_stack;
    enum code_owner owner;
};

struct target {
    int pid;
    int tid; /* of a thread that has not ended */
    struct remote *remote;
    GArray *areas;
    GArray *allocator;                  /* ranges of code; see struct planned_module */
    GHashTable *glibc;                  /* the addresses of functions that have been looked up, by their static names */
    uint64_t library_stubs, lent_stubs; /* see stubs.h; 0 until they are there */
    uint64_t serve;                     /* the library's entry point, or 0 */
    uint64_t program_entry;
    uint64_t stamp_address, stamp[2]; /* the random bytes that the kernel gives each program as it starts */
    bool has_changed;                 /* a refresh has failed */
    int lock_fd;                      /* keeps other analyzers away; or -1 */
    int fragile_tid;                  /* or 0; see tracee.h */
    long fragile_number;
    GArray *overdue; /* tids; see tracee.h */
};

void target_init(struct target *target, int pid);
void target_deinit(struct target *target);

/* Reads its mappings again. False if it has ended, or has replaced the program that the first call found. */
bool target_refresh(struct target *target);

/* The same check alone, through this thread. */
bool target_is_same_image(const struct target *target, int tid);

/* All zeros if nothing is mapped there. */
struct area target_area_at(const struct target *target, uint64_t address);

/* The modules that have code, as struct remote_module. They last until the next walk or refresh. */
GArray *target_list_modules(const struct target *target);

/* The address of a function that glibc exports, or 0. The name must be static. */
uint64_t target_find_in_glibc(const struct target *target, const char *name);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size);
bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size);

/* The main stack grows on ptrace's access, but not on target_write's. `tid` is of a stopped thread. */
void target_grow_stack(int tid, uint64_t lowest);
