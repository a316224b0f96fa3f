/* Linked into a program, this hides the environment from everybody who asks through libc's names. */
#include <stdlib.h>

char *getenv(const char *name) {
    (void)name;
    return NULL;
}

char *secure_getenv(const char *name) {
    return getenv(name);
}
