/* A ledger's profile as JSON values. Writing it as text and parsing that would cost several times as much. */
#pragma once

#include "common/ledger_view.h"

#include <jansson.h>

json_t *ledger_tree_create(const struct ledger_view *view);
