/* Unloading, and loading into a namespace where this library is not. */
#include "preload/life/image.h"
#include "preload/python/interpreter.h"
#include "preload/state/epoch.h"
#include "preload/sys/ledger.h"
#include "preload/sys/real.h"

#include <dlfcn.h>

REAL_DECLARE(dlclose);
REAL_DECLARE(dlmopen);

/* `free` has seen most unloads already, but not where the program has its own. */
EXPORT int dlclose(void *module) {
    bool may_be_python = interpreter_is_found() && interpreter_begin_unload();
    int result = REAL(dlclose)(module);
    epoch_note_unload(NULL);
    if (may_be_python)
        interpreter_end_unload();
    return result;
}

/* The loader searches by its caller's RUNPATH, so it must find the program's return address and not ours. */
EXPORT MAKES_TAIL_CALL void *dlmopen(Lmid_t space, const char *path, int flags) {
    if (space != LM_ID_BASE && image_start())
        ADD(ledger.header->usage.namespace_loads, 1);
    TAIL_CALL return REAL(dlmopen)(space, path, flags);
}
