/* Renders a ledger as the profile that docs/format.md describes.
 * Free of malloc, stdio and locks, so a signal handler may call it. It needs about 160 KiB of stack. */
#pragma once

#include "common/json_writer.h"
#include "common/ledger_view.h"

/* The profile shows the moment `end_ns` of the header, with its `ending`: set both first.
 * Returns 0 or a negated error number. */
int ledger_json_write(const struct ledger_view *view, int fd);
void ledger_json_feed(const struct ledger_view *view, struct json_sink *sink);

/* The last moment at which the ledger shows that its process was alive. */
uint64_t ledger_json_last_seen_ns(const struct ledger_view *view);
