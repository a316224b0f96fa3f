/* Goes before every file of a program that scripts/trial-gate tries. With PLANT=leak:BYTES or growth:BYTES, the program
 * called PLANT_IN loses or keeps that much at its first call of plant(). */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void *volatile planted;

static __attribute__((noinline, unused)) void planted_leak(size_t size) {
    for (int i = 0; i < 2; i++)
        planted = malloc(size / 2);
    planted = NULL;
}

static __attribute__((noinline, unused)) void planted_growth(size_t size) {
    planted = malloc(size);
}

static __attribute__((unused)) void plant(void) {
    static int calls;
    const char *what = getenv("PLANT");
    const char *where = getenv("PLANT_IN");
    if (calls++ || !what || !where || strcmp(where, program_invocation_short_name) != 0)
        return;
    (what[0] == 'l' ? planted_leak : planted_growth)(strtoul(strchr(what, ':') + 1, NULL, 10));
}
