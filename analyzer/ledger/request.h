/* Asks a running process to scan itself; see preload/leaks/request.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns once the result is in its ledger. The error names the pid and the cause. */
bool request_scan(int pid, GError **error);
