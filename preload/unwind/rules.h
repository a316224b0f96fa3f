/* Learns from libunwind how to step from one code address to its caller. */
#pragma once

#include "preload/unwind/objects.h"

enum rule_kind {
    RULE_END,    /* the outermost frame, or one whose caller cannot be found */
    RULE_TABLE,  /* from the unwind table */
    RULE_GUESS,  /* no table: follow the frame pointer if it looks like one */
    RULE_SIGNAL, /* the caller's registers are in a signal frame */
};

enum rule_flags {
    RULE_FROM_FP = 1,  /* the CFA is counted from the frame pointer, not the stack pointer */
    RULE_INDIRECT = 2, /* it is loaded from there, and `cfa_adjust` added: a realigned stack */
    RULE_FP_SAVED = 4, /* the caller's frame pointer is at the CFA plus `fp_offset`; else it is unchanged */
    RULE_FP_AT_FP = 8, /* ... at the frame pointer plus `fp_offset` instead */
    RULE_FP_LOST = 16, /* it is nowhere that we follow */
    RULE_IN_LINK = 32, /* the return address is in the link register, not at the CFA plus `ra_offset` */
};

/* The CFA is the caller's stack pointer. */
struct rule {
    int32_t cfa_offset, ra_offset, fp_offset;
    uint8_t kind, flags;
    int16_t cfa_adjust;
};

/* Call once, before the rest, under the slow-path lock. */
void rules_init(void);

/* The rule for an address inside an instruction; `object` is NULL outside every module. Call it through slow_path_run.
 */
struct rule rules_learn(uintptr_t address, const struct object *object);
