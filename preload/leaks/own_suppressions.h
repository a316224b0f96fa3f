/* The suppressions that a program carries, as __lsan_default_suppressions. The analyzer applies them. */
#pragma once

/* Calls that function of the host's, so the caller holds no lock. Call it once; a forked child keeps the text. */
void own_suppressions_read(void);

/* Adds the lines to the ledger, unless it has them. Needs the slow-path lock. */
void own_suppressions_record(void);
