/* Reads a ledger without trusting it: every record and ref is checked against the bounds.
 * Free of malloc, stdio and locks, so a signal handler may use it. */
#pragma once

#include "include/ledger.h"

#include <stddef.h>

/* Where the records of each kind begin and end. Most kinds have few or none. */
struct ledger_index {
    uint32_t first[RECORD_KINDS], end[RECORD_KINDS];
};

struct ledger_view {
    struct ledger_header *header;
    uint32_t cells;         /* readable */
    uint32_t missing_cells; /* in use, but cut off or never in the file */
    char *chunks[LEDGER_MAX_CHUNKS];
    const struct ledger_index *index; /* or NULL */
};

/* Says why these first bytes of a file are no ledger of this build, or returns NULL. */
const char *ledger_view_refusal(const void *bytes, size_t size);

/* Views a private copy of a ledger's file, aligned to LEDGER_CELL_BYTES. The file is sparse: copy only the
 * header's `cells`. Returns the refusal, or NULL. */
const char *ledger_view_init(struct ledger_view *view, void *bytes, size_t size);

/* Speeds up a view that is gone through many times. It then shows no record that lies after the last of its kind now.
 */
void ledger_view_index(struct ledger_view *view, struct ledger_index *index);

/* The record at `ref` if it is of that kind and has `size` bytes, else NULL. */
void *ledger_view_at(const struct ledger_view *view, uint32_t ref, enum record_kind kind, size_t size);

/* The next such record from `*cursor` on, which starts at 0; NULL after the last. */
void *ledger_view_next(const struct ledger_view *view, uint32_t *cursor, enum record_kind kind, size_t size);

/* LEDGER_EACH (view, RECORD_THREAD, struct ledger_thread, thread) { ... }. `break` acts as `continue`. */
#define LEDGER_EACH(view, kind, type, name)                                                                            \
    for (uint32_t name##_cursor = 0, name##_more = 1; name##_more;)                                                    \
        for (__typeof__(type) *(name) = ledger_view_next(view, &name##_cursor, kind, sizeof(type));                    \
             (name) || (name##_more = 0); (name) = ledger_view_next(view, &name##_cursor, kind, sizeof(type)))

struct ledger_bytes {
    const char *bytes;
    size_t length;
};

/* A text, which need not end in a NUL; empty for a bad ref. */
struct ledger_bytes ledger_view_text(const struct ledger_view *view, uint32_t ref);
