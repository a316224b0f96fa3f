/* Passes unwind rules from each process of a run to the next that runs the same program, so that the compilers of a
 * build do not all learn them afresh. See unwind/known_rules.h.
 *
 * They lie in the ledger folder, if only this user can write there, and for as long as the ledger of the run's first
 * process does. A file is copied and checked, never mapped, so no later damage can reach the host. Any failure only
 * means that rules are learnt. Both functions need the slow-path lock. */
#pragma once

#include <stdbool.h>

/* At the start of a program, and not in a forked child. */
void shared_rules_load(void);

/* At the end of the process, once its ledger is removed. After a crash its rules may be damaged. */
void shared_rules_end(bool are_sound);
