/* Changes the one process in a profile's file, which has just been written. */
#pragma once

#include "analyzer/base/rights.h"

#include <jansson.h>

/* Returns whether it changed anything. */
typedef bool process_editor(json_t *process, const void *data);

bool edit_profile(const char *path, process_editor *editor, const void *data, GError **error);

/* Gives the process one more key. The rest is copied and not parsed, so a large profile costs little. */
bool edit_add_key(const char *path, const char *key, const json_t *value, GError **error);

/* Marks a profile that root has written for another user's process as that user's word. */
bool edit_mark_rights(const char *path, const struct rights *rights, GError **error);
