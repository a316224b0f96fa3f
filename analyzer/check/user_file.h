/* The files that people write and commit: budgets, baselines and suppressions. */
#pragma once

#include "analyzer/profile/profile.h"

/* Whether the path is a folder, or a file that starts as a profile does. */
bool user_file_is_profile(const char *path);

/* A JSON file of one kind. `format` and `version` may be left out, and then mean this kind and version 1. */
struct user_format {
    const char *noun;   /* "budget" */
    const char *format; /* "libprof-budget" */
    int version;        /* the latest */
    size_t most_bytes;
    const char *const *keys;
};

/* The file's object, whose keys are known. Errors start with the path. */
json_t *user_file_load(const char *path, const struct user_format *format, GError **error);

/* Fails unless the value is an object with no keys but "comment" and the NULL-terminated `keys`.
 * With NULL for those, any will do. */
bool user_file_check_object(json_t *value, const char *const *keys, GError **error);
