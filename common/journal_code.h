/* The file in which a process lists each change of its live memory, in order; see preload/memory/journal.h.
 * Like the ledger it is scratch state, which only the same build reads. Free of malloc, stdio and locks.
 *
 * Programs repeat themselves, so the writer and the reader both keep the recent changes, and predict each from the two
 * before it. The file is 16-bit codes: a change's place among the recent ones, a count of right predictions, or a mark
 * that a new change follows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Names the folder. A process's file there is called by the id of its profile. */
#define JOURNAL_VARIABLE "LIBPROF_JOURNALS"

enum { JOURNAL_DIGIT_BITS = 21, JOURNAL_MOST_CODES_PER_CHANGE = 5, JOURNAL_RECENT_BITS = 13 };

/* A larger amount takes one of these for each of its digits. */
union journal_change {
    struct {
        uint64_t digit : JOURNAL_DIGIT_BITS, power : 2, is_release : 1, is_mapped : 1, stack : 22, thread : 16;
    };
    uint64_t word;
};

static inline int64_t journal_change_bytes(union journal_change change) {
    return (int64_t)(((uint64_t)change.digit << change.power * JOURNAL_DIGIT_BITS) & INT64_MAX);
}

/* All zeros is the start of a file. */
struct journal_coder {
    uint64_t recent[1 << JOURNAL_RECENT_BITS];
    uint16_t predictions[1 << JOURNAL_RECENT_BITS];
    uint16_t last, context;
    uint16_t predicted; /* the count that is being written, or what is left of the one being read */
};

/* Adds a change to `count` codes, and returns their new count. */
size_t journal_encode(struct journal_coder *coder, union journal_change change, uint16_t *codes, size_t count);

/* Reads the next change, and moves `*cursor`. False at the end, also of a file that is cut off. */
bool journal_decode(struct journal_coder *coder, const uint16_t **cursor, const uint16_t *end,
                    union journal_change *change);
