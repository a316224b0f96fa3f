/* The ledger's heap sites and timeline. */
#pragma once

#include "include/ledger/header.h"
#include "include/ledger/stacks.h"

enum { LEDGER_POINTS = 128, LEDGER_SHARES = 48 };

/* One thread's allocations at one stack. Another thread that frees some of them counts that in a
 * RECORD_FOREIGN_FREES, on the list that starts at `next`. */
struct ledger_site {
    struct ledger_record head;
    uint32_t next;
    uint32_t live_count; /* modulo 2^32, like the sum over the list */
    uint64_t alloc_count, alloc_bytes, temp_count;
    int64_t live_bytes;
    int64_t peak_bytes; /* live_bytes at the peak, if the stamp has the header's peak; else that has not changed */
    uint64_t stamp;     /* the header's, at its last change */
};

_Static_assert(sizeof(struct ledger_site) == LEDGER_CELL_BYTES, "an allocation touches one line of counters");

static inline int64_t ledger_site_peak_bytes(const struct ledger_site *site, int64_t for_peak) {
    return ledger_stamp_peak_bytes(site->stamp) == for_peak ? site->peak_bytes : site->live_bytes;
}

struct ledger_share {
    uint32_t stack, mapped;
    int64_t bytes; /* 0 in a spare entry */
};

/* A moment of the timeline; see preload/memory/timeline.h. The points are in no order. */
struct ledger_point {
    struct ledger_record head;
    uint64_t time_ns;      /* 0 while it is being written */
    uint64_t is_heap_peak; /* its heap and shares are those of the heap's peak, and are not stored */
    int64_t heap_bytes, mapped_bytes;
    struct ledger_resident resident;
    struct ledger_share shares[LEDGER_SHARES];
};

enum { LEDGER_CENSUS_SHARES = 96 };

/* Where resident memory lay at one moment; see preload/memory/census.h. */
struct ledger_census {
    struct ledger_record head;
    uint64_t time_ns; /* 0 while it is being written */
    SCHEMA_CENSUS(LEDGER_USAGE_FIELD)
    struct ledger_share shares[LEDGER_CENSUS_SHARES]; /* `mapped` is an enum share_kind */
};

enum { LEDGER_PAGES_PER_RECORD = 512 };
#define LEDGER_PAGE_WRITTEN (UINT32_C(1) << 31)

/* Pages from `address` on; see preload/memory/forks.h. A note is the stack that allocated the page plus one, or 0. It
 * has LEDGER_PAGE_WRITTEN if the page was inherited, and has been seen unshared. */
struct ledger_pages {
    struct ledger_record head;
    uint64_t address;
    uint32_t page_bytes;
    uint32_t notes[LEDGER_PAGES_PER_RECORD];
};

/* A root, or the blocks from one stack that are kept through `parent`. Parents come first. */
struct ledger_retainer {
    struct ledger_record head;  /* a root's stack is that of a thread's frame or of a mapping, or 0 */
    uint32_t parent;            /* its place among these records, plus one; 0 for a root */
    uint32_t thread;            /* a root's: index plus one, or 0 */
    struct ledger_frame global; /* a root's; `module` is 0 if it is none */
    uint64_t count, bytes;
};

/* A line of the program's own suppressions. */
struct ledger_suppression {
    struct ledger_record head;
    uint32_t line; /* ref of a text */
};

_Static_assert(sizeof(struct ledger_retainer) <= LEDGER_CELL_BYTES, "the scan's records take one cell each");
