/* Loads libprof.so into the target, and makes requests of it. */
#pragma once

#include "analyzer/attach/borrow.h"
#include "include/ledger/attach.h"

#define LIBRARY_OTHER_BUILD "it has another build of libprof.so; use the analyzer that came with that one"

/* Does nothing if it is there already. */
bool library_load(struct borrowed *borrowed, GError **error);

/* Returns the library's answer, and copies `items` back. ATTACH_FAILED if the call could not be made; see borrow_check.
 */
long library_request(struct borrowed *borrowed, enum attach_step step, void *items, size_t item_bytes, size_t count);
