/* Tells from a program's file whether the loader will put libprof.so into it. */
#pragma once

/* Why it cannot be profiled, as a sentence for the caller to free; NULL if nothing is known against it. */
char *inspect_command(const char *name);
