/* When things happened: single stretches of a thread's time, and the periods of the run. */
#pragma once

#include "include/ledger/memory.h"
#include "include/ledger/rows.h"
#include "include/ledger/threads.h"

/* Beside the kinds of wait. WAIT_NONE is a stretch between two wrapped calls in which the thread never slept. */
enum { SLICE_UNSEEN_SLEEP = WAIT_KINDS, SLICE_SCOPE };

/* See preload/time/slices.h. A scope has the ref of its name in place of a stack. */
struct ledger_slice {
    struct ledger_record head;
    uint32_t next; /* the library's list */
    uint32_t lock_group;
    uint64_t start_ns; /* 0 while it is being written */
    uint64_t duration_ns;
    uint32_t cause_stack;
    uint16_t cause_thread; /* index plus one */
    uint16_t cause_per_mille;
    uint32_t ran_us, blocked_us; /* since the thread's slice before, like `alloc_bytes` */
    uint64_t alloc_bytes;
    uint8_t kind;
    uint8_t holding; /* a lock */
};

_Static_assert(sizeof(struct ledger_slice) == LEDGER_CELL_BYTES, "a slice takes one cell");

struct ledger_gain {
    uint64_t amount, count;
};

/* What rows gained in a stretch of the run; see preload/time/history.h. The periods are in no order. */
struct ledger_period {
    struct ledger_record head;
    uint64_t start_ns, end_ns; /* the end is 0 while it is being written */
    struct ledger_gain totals[FLOWS];
    struct ledger_row_gain {
        uint32_t row;     /* ref; 0 in a spare entry */
        uint32_t is_site; /* it stands for the other rows with that call, caller and lock too */
        struct ledger_gain gain;
    } rows[];
};

static inline unsigned ledger_period_rows(const struct ledger_record *head) {
    return (head->cells * LEDGER_CELL_BYTES - sizeof(struct ledger_period)) / sizeof(struct ledger_row_gain);
}

/* FLOWS for a record that has no history. */
static inline enum flow ledger_flow_of(const struct ledger_record *row) {
    switch (row->kind) {
    case RECORD_SITE:
        return FLOW_HEAP;
    case RECORD_WAITS:
        return ledger_wait_is_lock(((const struct waits_row *)row)->kind) ? FLOW_LOCK_WAITS : FLOW_WAITS;
    case RECORD_BLAME:
        return FLOW_BLAME;
    default:
        return row->kind == RECORD_CPU ? FLOW_CPU : FLOWS;
    }
}
