#include "preload/life/child.h"

#include "common/sys.h"
#include "preload/life/fatal.h"
#include "preload/life/image.h"
#include "preload/life/threads.h"
#include "preload/state/host.h"
#include "preload/sys/self.h"

#include <sys/mman.h>

void child_enter(void) {
    long pid = SYS(getpid);
    /* A child of a signal handler that interrupted a wrapper goes on to exec, or else starts at its next call. */
    if (local.gate == THREAD_BUSY)
        local.gate = THREAD_NEW;
    if (process.pid && process.pid != pid) /* MADV_WIPEONFORK was refused, as by gVisor, or ignored */
        SYS(mmap, wiped_start, wiped_end - wiped_start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
            -1);
    if (pid == 1)
        fatal_uncover_all();
}

void child_start(void) {
    child_enter();
    if (image_start() && !host.under_valgrind)
        threads_adopt(0, NULL);
}
