/* What the analyzer asks of the library in a running process, which it has attached to or scans. It has a thread call
 * the library's ELF entry point with `ledger_layout`, a step, an array with its length, and whether all others are
 * stopped. */
#pragma once

#include <stdint.h>

/* In this order. Those marked "stopped" take a struct attach_thread for each thread, and need all the others stopped.
 * They return ATTACH_BUSY, and mark threads, if those must first move on. */
enum attach_step {
    ATTACH_STATE, /* stopped; returns an enum attach_state */
    ATTACH_PLAN,  /* one struct plan */
    ATTACH_START, /* one struct attach_start */
    ATTACH_PATCH, /* stopped; redirects the allocators' entry points */
    ATTACH_BIND,  /* redirects the calls between modules; takes the names of functions to leave, each between spaces */
    ATTACH_INHERIT, /* struct attach_wait */
    ATTACH_SCAN,    /* stopped; begins a scan for leaks */
    ATTACH_REAP,    /* waits for the copy that was scanned, and ends it if need be */
    ATTACH_STOP,    /* ends the recording, and undoes ATTACH_BIND */
    ATTACH_RELEASE, /* stopped; undoes ATTACH_PATCH at once, and gives the memory back */
};

enum attach_state { ATTACH_IDLE, ATTACH_RECORDING, ATTACH_STOPPED, ATTACH_PRELOADED };

/* What the other steps return. */
enum attach_result { ATTACH_DONE, ATTACH_BUSY = -1, ATTACH_FAILED = -2, ATTACH_OTHER_BUILD = -3 };

enum { ATTACH_DEPTH = 256, ATTACH_VARIABLES = 24 };

struct attach_start {
    char program[256];
    char command[4096]; /* each word ends in a zero */
    uint64_t command_bytes;
    char variables[16384]; /* NAME=VALUE, each ending in a zero; an empty one is the last */
};

struct attach_thread {
    uint64_t pointer;     /* to its thread-local variables, which is also its pthread_t */
    uint64_t stack_start; /* of a stack that ends at `pointer`; 0 if there is none */
    uint64_t pc, sp, fp;
    uint64_t interrupted_pc; /* where it goes on after the signal handler that it is in; or 0 */
    uint64_t stopped_ns;     /* for how long the process has stood still */
    uint64_t registers[352]; /* the general ones, and the vectors up to zmm31 */
    uint64_t room[24];       /* for the library */
    uint8_t is_in_way;       /* as the analyzer has found by its stack */
    uint8_t must_move;
};

/* A thread that was there before, and the wait that it is in. */
struct attach_wait {
    int32_t tid, owner_tid;
    uint32_t kind; /* WAIT_NONE if it is running */
    uint8_t timed, is_cut;
    uint16_t depth;
    uint64_t address;
    char call[48];
    uint64_t frames[ATTACH_DEPTH]; /* innermost first, each inside a call instruction */
};
