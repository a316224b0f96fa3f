/* Binds the library's own calls of libc to glibc itself.
 *
 * A sanitizer's memcpy would take our tables for the program's data, and its locks are not safe in a signal handler.
 * A host may also fake the time, or have a strlen that allocates. */
#pragma once

/* Call it once, before anything else. It takes the loader's lock. */
void imports_bind_to_glibc(void);
