/* The LIBPROF_ variables. They are read once, and a forked child keeps them. */
#pragma once

#include "common/variables.h"

extern struct settings settings;

/* While it is not NULL, it stands for the environment. */
extern const char *const *settings_source;

/* Reads the environment itself, since a host such as bash has a getenv of its own. NULL if it is unset or empty. */
const char *settings_variable(const char *name);

/* Changes whenever a variable that settings_read reads does. */
uint64_t settings_hash(void);

/* With `warn`, each bad variable gets a line on stderr. */
void settings_read(bool warn);

uint64_t settings_hash_text(uint64_t hash, const char *text);
