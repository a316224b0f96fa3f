#include "preload/life/image.h"

#include "preload/leaks/request.h"
#include "preload/leaks/roots.h"
#include "preload/life/foreign.h"
#include "preload/life/identity.h"
#include "preload/life/run.h"
#include "preload/life/settings.h"
#include "preload/life/sweep.h"
#include "preload/life/threads.h"
#include "preload/record/census.h"
#include "preload/record/epoch.h"
#include "preload/record/history.h"
#include "preload/record/host.h"
#include "preload/record/slices.h"
#include "preload/record/unprofiled.h"
#include "preload/sys/clock.h"
#include "preload/sys/cold.h"
#include "preload/sys/imports.h"
#include "preload/sys/log.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/unwind/code.h"
#include "preload/unwind/objects.h"
#include "preload/unwind/stacks.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GLIBC_GRANULE_SHIFT = 5, OTHER_GRANULE_SHIFT = 4 }; /* glibc's blocks are at least 32 bytes apart */

static bool prepared; /* a forked child inherits that work */

/* A tool of valgrind's that has a library replaces malloc, ours too, and would take our own work for errors. */
static bool is_under_valgrind_tool(void) {
    const char *core = strstr(settings_variable("LD_PRELOAD") ?: "", "/vgpreload_core-");
    return core && strstr(core + 1, "/vgpreload_");
}

static void prepare(void) {
    prepared = true;
    imports_bind_to_glibc();
    real_resolve();
    objects_init();
    log_init();
    host_inspect();
    identity_init();
    run_join(process.pid, clock_now_ns());
    for (char **entry = environ; *entry; entry++)
        host.is_preloaded |= foreign_preloads_us(*entry);
    host.under_valgrind = is_under_valgrind_tool();
    if (host.under_valgrind)
        settings.recording.events = 0;
    rules_init();
    threads_init();
    roots_init();
}

static bool open_ledger(void) {
    char id[LEDGER_ID_BYTES];
    run_make_id(id);
    sweep_ledgers(run.ledger_folder, run.founded_here && process.pid == run.first_pid);
    if (!ledger_create(run.ledger_folder, process.pid, id))
        return false;
    identity_describe(ledger.header, id);
    return true;
}

static void start(void *unused) {
    (void)unused;
    if (process.started)
        return;
    process.pid = (int)SYS(getpid);
    if (prepared) {
        arena_forget();
        census_begin_child();
        ledger_forget();
    } else {
        prepare();
    }
    SYS(madvise, wiped_start, wiped_end - wiped_start, MADV_WIPEONFORK);
    epoch_begin_image();
    process.foreign_allocator = host.allocator.start;
    /* So the leak scan knows just where each block starts, and need not go by the allocator's headers. */
    bool is_fine = process.foreign_allocator || settings.recording.events & EVENT_LEAKS;
    process.granule_shift = is_fine ? OTHER_GRANULE_SHIFT : GLIBC_GRANULE_SHIFT;
    process.sparse = true;
    if (!getauxval(AT_SECURE) && (settings.children || process.pid == run.first_pid)) {
        process.recording = open_ledger() && stacks_init() && code_init();
        if (!process.recording) {
            LOG("no memory for the profile's tables; this process is not profiled");
            ledger_remove();
        }
    }
    if (process.recording) {
        process.sparse = settings.recording.sample_bytes || !(settings.recording.events & EVENT_HEAP);
        slices_init();
        history_init();
        if (!host.under_valgrind)
            request_install();
        if (host.under_valgrind)
            unprofiled_count(identity_program(), UNPROFILED_VALGRIND, 1);
        epoch_update_gates(true);
    }
    STORE(process.started, true);
}

bool image_start(void) {
    /* The loader may allocate before libc has an environment. */
    if (!LOAD(process.started) && (environ || prepared))
        cold_run(start, NULL);
    return process.recording;
}

bool image_is_own(void) {
    return process.recording && process.pid == SYS(getpid);
}

bool image_is_vforked(void) {
    return process.started && process.pid != SYS(getpid);
}
