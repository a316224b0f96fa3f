/* What the ledger's header says of the process. */
#pragma once

#include "include/ledger.h"
#include "include/ledger/attach.h"

/* Call once, at the first start: servers write their status over the command line. */
void identity_init(const struct attach_start *request /* or NULL */);

const char *identity_program(void);

/* Fills in a new ledger's header, after which readers accept it. */
void identity_describe(struct ledger_header *header, const char id[LEDGER_ID_BYTES]);
