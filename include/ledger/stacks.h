/* The ledger's modules, frames and stacks. */
#pragma once

#include "include/ledger/record.h"

enum { LEDGER_STACKS_PER_RECORD = 256, LEDGER_FRAMES_PER_RECORD = 128 };

struct ledger_module {
    struct ledger_record head;
    uint32_t path; /* ref of a text */
    uint32_t build_id_bytes;
    uint64_t size, mtime_ns;
    uint8_t build_id[64];
};

struct ledger_jit_file {
    struct ledger_record head;
    uint32_t path; /* ref of a text */
};

enum { FRAME_LABEL, FRAME_JIT, FRAME_PYTHON, FRAME_FIRST_MODULE };
enum { LEDGER_REF_BITS = 23, LEDGER_LINE_BITS = 18 };

struct ledger_frame {
    uint64_t offset; /* for a label, the ref of its text; for Python, those of its name and its file, and the line */
    uint64_t seen_ns;
    uint32_t module; /* FRAME_LABEL, FRAME_JIT, FRAME_PYTHON, or FRAME_FIRST_MODULE plus the module's index */
};

struct ledger_frames {
    struct ledger_record head;
    struct ledger_frame frames[LEDGER_FRAMES_PER_RECORD];
};

struct ledger_stack {
    uint32_t parent, frame;
    uint32_t child, sibling[2]; /* the library's index; see preload/unwind/stacks.c */
};

struct ledger_stacks {
    struct ledger_record head;
    struct ledger_stack stacks[LEDGER_STACKS_PER_RECORD];
};
