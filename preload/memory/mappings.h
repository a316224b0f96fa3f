/* The program's own mappings. Anonymous ones count in `mapped-bytes` while they are accessible, so a PROT_NONE
 * reservation counts only as it is committed. Others are kept for the census and the leak scan.
 *
 * The real call runs under no lock of ours, so another thread may reuse an address before its release is noted.
 * A release therefore applies only to what is not newer than the serial number read before the call. */
#pragma once

#include "preload/memory/spans.h"
#include "preload/state/thread.h"

/* Who is charged. With no thread, nobody is. */
struct mapper {
    struct thread *thread;
    const struct caller *caller;
};

uint64_t mappings_serial(void);

/* Replaces whatever was in the range. */
void mappings_add(struct mapper mapper, struct range range, struct mapping_kind kind);

void mappings_remove(struct range range, uint64_t serial);
void mappings_protect(struct mapper mapper, struct range range, bool accessible);

/* The program has mapped something here. If that is just above the break, as V8's code is in one run of 64, glibc's
 * first arena goes on in mappings that nothing tells from others. */
void mappings_note_place(uintptr_t address);
bool mappings_have_blocked_break(void);

/* False if no known mapping holds the address. */
bool mappings_kind_at(uintptr_t address, struct mapping_kind *kind);

/* The lowest mapping that ends after this address, or NULL. Needs the slow-path lock. */
const struct span *mappings_from(uintptr_t address);
