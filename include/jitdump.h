/* Linux perf's jitdump format, which the analyzer reads and the collectors in preload/jit/ write. */
#pragma once

#include <stdint.h>

enum { JITDUMP_MAGIC = 0x4A695444, JITDUMP_VERSION = 1 };

struct jitdump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time_ns, flags;
};

enum jitdump_kind {
    JITDUMP_LOAD = 0,
    JITDUMP_MOVE = 1,
    JITDUMP_LINES = 2, /* for the next load at that address */

    /* Ours, for what VTune's and OProfile's interfaces say and perf's cannot. */
    JITDUMP_LOAD_INLINED = 0x4C500000, /* a load that lies within the code of its caller */
    JITDUMP_LATE_LINES,                /* for the last load that holds the address */
    JITDUMP_UNLOAD,                    /* a struct jitdump_load, with `address` or else `index` */
};

struct jitdump_record {
    uint32_t kind;
    uint32_t size; /* with this head */
    uint64_t time_ns;
};

/* The name follows, and then the code. */
struct jitdump_load {
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct jitdump_move {
    uint32_t pid, tid;
    uint64_t vma, old_address, new_address, size, index;
};

/* `count` of struct jitdump_line follow. */
struct jitdump_lines {
    uint64_t address, count;
};

/* The file's name follows. */
struct jitdump_line {
    uint64_t address;
    uint32_t line, discriminator;
};
