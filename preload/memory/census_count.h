/* A census that is under way, and what all of its parts add to. Private to the census's files. */
#pragma once

#include "preload/memory/pages.h"
#include "preload/sys/ledger.h"

enum { CENSUS_STACKS = 1024 };

struct census_count {
    struct ledger_census census;
    struct pages pages;
    bool has_unrecorded, is_child;
    bool notes_written, notes_owners, keeps_owners;   /* see forks.h; the last adds only those that are missing */
    uint32_t globals_stack, stacks_stack, free_stack; /* stand for the owners of pages that no call allocated */
    struct {
        uint64_t limit_ns; /* of CPU time; 0 for none */
        uint64_t start_cpu_ns, check_ns;
    } step;
    struct ledger_share shares[CENSUS_STACKS]; /* a hash table, in which a small share gives way */
};

/* Call it on the thread that does the work. */
void census_begin_step(struct census_count *count, uint64_t limit_ns);

/* Whether the parts come to more than the kernel's total, so that some must be the zero page. */
bool census_has_surplus(const struct census_count *count);

/* For that reason, or since the step has had its time. */
bool census_must_stop(struct census_count *count);

uint64_t census_known_bytes(const struct ledger_census *census);

void census_add_share(struct census_count *count, enum share_kind kind, uint32_t stack, uint64_t bytes);
void census_keep_largest_shares(struct census_count *count);

/* For one page of the window. An owner that is not firm replaces none. */
INLINE void census_note_owner(const struct census_count *count, uint32_t *note, uint32_t stack, bool is_firm) {
    if (!(*note & ~LEDGER_PAGE_WRITTEN) || (is_firm && !count->keeps_owners))
        *note = (*note & LEDGER_PAGE_WRITTEN) | (stack + 1);
}

/* For all of the window's resident pages. */
void census_note_owners(const struct census_count *count, uint32_t stack, bool is_firm);

/* Notes those of the window's pages that are not shared and have these flags. */
void census_note_written(const struct census_count *count, unsigned flags);

/* Counts the window's pages that are marked PAGE_INHERITED. */
void census_add_inherited(struct census_count *count);
