/* Reads and moves x86-64 code. */
#pragma once

#include "analyzer/redirect/functions.h"
#include "include/ledger/plan.h"

/* Fills in `replaced`, `code` and `fixups` for the function at the entry's address and of its size. False if a jump
 * cannot safely be put there. */
bool instructions_move_prologue(Elf *elf, struct plan_entry *entry);

/* Where a function goes on. */
struct exit {
    uint64_t address;   /* or 0 */
    const char *import; /* or empty */
    bool is_call;
};

/* An array of struct exit. With a size of 0, the code ends at the first instruction that does not lead to the next. */
GArray *instructions_find_exits(Elf *elf, uint64_t address, uint64_t size);

/* Adds to a set of interned names the imported functions whose address the file's code compares with something. */
void instructions_find_compared(Elf *elf, GHashTable *names);
