/* A module that is loaded late, and excuses a leak if it finds LeakSanitizer. */
#include <stdlib.h>

void lsan_ignore(const void *block) __asm__("__lsan_ignore_object") __attribute__((weak));
void lose_on_purpose(void);

void lose_on_purpose(void) {
    void *block = calloc(1, 500);
    if (lsan_ignore)
        lsan_ignore(block);
}
