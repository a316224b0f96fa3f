/* Unloading, and the one call of libunwind's that would show in the host. */
#include "preload/life/image.h"
#include "preload/sys/cold.h"
#include "preload/sys/real.h"
#include "preload/unwind/unwinder.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

REAL_DECLARE(dlclose);
REAL_DECLARE(pipe2);

/* `free` has seen most unloads already, but not where the program has its own. */
EXPORT int dlclose(void *module) {
    int result = REAL(dlclose)(module);
    image_note_unload(NULL);
    return result;
}

/* libunwind would keep a pipe on the lowest free descriptors, for a check that we never ask of it. */
EXPORT int pipe2(int descriptors[2], int flags) {
    if (!cold_is_held())
        return REAL(pipe2)(descriptors, flags);
#ifdef CHECK_STACKS
    return unwinder_check_pipe(descriptors, flags);
#else
    errno = EMFILE;
    return -1;
#endif
}
