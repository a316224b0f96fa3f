/* This process's ledger: its file, its mappings and its records. A hook or a signal handler may use it. */
#pragma once

#include "common/ledger_view.h"
#include "preload/sys/compiler.h"

/* `cells` is current only after ledger_view(). */
extern HIDDEN struct ledger_view ledger;

/* Makes the ledger in `folder` (see ledger_folder_open), or else in anonymous memory, with a warning.
 * False if there is no memory at all. Needs the slow-path lock. */
bool ledger_create(const char *folder, int pid, const char *id);

/* In a forked child, unmaps the parent's ledger. */
void ledger_forget(void);

/* Whether all of it is in a file that outlives the process. */
bool ledger_is_in_file(void);

/* The memory that it takes in its file, and outside it. */
size_t ledger_file_bytes(void);
size_t ledger_private_bytes(void);

void ledger_remove(void);

/* Gives the file the name that the next image of this process removes, or takes that back. */
void ledger_rename_for_exec(bool execing);

const struct ledger_view *ledger_view(void);

/* Zeroed cells that no record owns yet, aligned to their count; 0 when the ledger is full. */
uint32_t ledger_add_cells(uint32_t count);

/* A zeroed record of `size` bytes, with its head set but for the cells; 0 when the ledger is full. */
uint32_t ledger_add(struct ledger_record head, size_t size);
#define LEDGER_ADD(record_kind, type) ledger_add((struct ledger_record){.kind = (record_kind)}, sizeof(type))

uint32_t ledger_add_text(const char *bytes, size_t length);
uint32_t ledger_add_string(const char *string);

INLINE void *ledger_at(uint32_t ref) {
    return ledger.chunks[ref / LEDGER_CHUNK_CELLS] + (size_t)(ref % LEDGER_CHUNK_CELLS) * LEDGER_CELL_BYTES;
}

/* The chunks mostly lie side by side, so the first guess is mostly right. */
INLINE uint32_t ledger_ref_of(const void *record) {
    uintptr_t chunk = ((uintptr_t)record - (uintptr_t)ledger.chunks[0]) / LEDGER_CHUNK_BYTES % LEDGER_MAX_CHUNKS;
    while ((uintptr_t)record - (uintptr_t)ledger.chunks[chunk] >= LEDGER_CHUNK_BYTES)
        chunk = (chunk + 1) % LEDGER_MAX_CHUNKS;
    return (uint32_t)(chunk * LEDGER_CHUNK_CELLS +
                      ((uintptr_t)record - (uintptr_t)ledger.chunks[chunk]) / LEDGER_CELL_BYTES);
}

INLINE void ledger_lose(enum ledger_loss loss) {
    ADD(ledger.header->lost[loss], 1);
}
