/* Tells the user's Python from what is installed, and both from the interpreter. */
#pragma once

#include "analyzer/names/names.h"

bool python_is_in(const struct profile *profile);

/* Whether this is the module of the interpreter of a process that has Python frames. With `alone`, it must hold nothing
 * else, as a program that embeds it statically does. */
bool python_is_interpreter(const struct profile *profile, const struct module *module, bool alone);

/* Whether Python's frames stand for this code. */
bool python_is_inside(const struct profile *profile, const struct location *location);

/* The site of a stack is its innermost frame of the highest rank. */
enum python_rank { RANK_NONE, RANK_STANDARD, RANK_INSTALLED, RANK_OWN };

enum python_rank python_rank_of(const struct location *location);

/* Whether a native module came with the system, the interpreter or a package. */
bool python_is_installed(const struct process *process, const struct module *module);
