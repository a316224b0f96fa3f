/* LeakSanitizer's functions, for a program that refers to them weakly. If it has the sanitizer, each call is passed on.
 *
 * Programs take these symbols as a sign of the sanitizer, so they are exported under a hidden version, which the loader
 * binds to nothing. Only a process that is to be scanned for leaks gets them. */
#pragma once

#include <stdbool.h>

/* Whether this process gets them. */
bool lsan_is_wanted(void);

/* Fills in the references of the modules that are loaded, and shows the symbols to later ones and to dlsym. */
void lsan_offer(void);
