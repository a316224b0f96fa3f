/* Keeps a scan from being the cause of an out-of-memory kill. */
#pragma once

#include "analyzer/ledger/snapshot.h"

/* False if the machine, or one of the process's cgroups, has less memory left than scanning a copy of it takes. */
bool room_check(int pid, const struct snapshot *snapshot, GError **error);
