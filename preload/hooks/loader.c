/* Unloading. */
#include "preload/record/epoch.h"
#include "preload/sys/real.h"

#include <dlfcn.h>

REAL_DECLARE(dlclose);

/* `free` has seen most unloads already, but not where the program has its own. */
EXPORT int dlclose(void *module) {
    int result = REAL(dlclose)(module);
    epoch_note_unload(NULL);
    return result;
}
