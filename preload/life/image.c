#include "preload/life/image.h"

#include "common/journal_code.h"
#include "preload/leaks/roots.h"
#include "preload/life/bindings.h"
#include "preload/life/foreign.h"
#include "preload/life/identity.h"
#include "preload/life/lsan.h"
#include "preload/life/run.h"
#include "preload/life/sample_signal.h"
#include "preload/life/settings.h"
#include "preload/life/shared_rules.h"
#include "preload/life/sweep.h"
#include "preload/life/threads.h"
#include "preload/memory/census.h"
#include "preload/memory/journal.h"
#include "preload/python/interpreter.h"
#include "preload/state/changes.h"
#include "preload/state/epoch.h"
#include "preload/state/host.h"
#include "preload/state/unprofiled.h"
#include "preload/sys/clock.h"
#include "preload/sys/filter.h"
#include "preload/sys/imports.h"
#include "preload/sys/log.h"
#include "preload/sys/patches.h"
#include "preload/sys/private_fds.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/sys/ticker.h"
#include "preload/time/history.h"
#include "preload/time/slices.h"
#include "preload/unwind/code.h"
#include "preload/unwind/objects.h"
#include "preload/unwind/stacks.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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
    private_fds_init(host.single_threaded, self_is_late);
    ticker_init();
    if (self_is_late) {
        bindings_init();
    } else {
        host_inspect_patches();
        identity_init(NULL);
        run_join(process.pid, clock_now_ns());
        journal_set_folder(settings_variable(JOURNAL_VARIABLE));
    }
    for (char **entry = environ; !self_is_late && *entry; entry++)
        host.is_preloaded |= foreign_preloads_us(*entry);
    host.under_valgrind = is_under_valgrind_tool();
    if (host.under_valgrind)
        settings.recording.events = 0;
    rules_init();
    modules_on_load = interpreter_consider;
    threads_init();
    roots_init();
    if (lsan_is_wanted())
        lsan_offer();
}

static long sweep(void *unused) {
    (void)unused;
    sweep_ledgers(run.ledger_folder, run.founded_here && process.pid == run.first_pid);
    return 0;
}

static bool open_ledger(void) {
    char id[LEDGER_ID_BYTES];
    run_make_id(id);
    private_fds_run(sweep, NULL);
    if (!ledger_create(run.ledger_folder, process.pid, id))
        return false;
    identity_describe(ledger.header, id);
    return true;
}

static void note_entry_points(void) {
    for (const struct patch *patch = NULL; (patch = patches_next(patch));) {
        const struct plan_entry *plan = &patch->plan;
        bool is_news = plan->role == ROLE_POOL || (plan->role == ROLE_HEAP && (plan->is_foreign || plan->status));
        uint32_t name = is_news ? ledger_add_string(plan->name) : 0;
        uint32_t ref = name ? LEDGER_ADD(RECORD_ENTRY_POINT, struct ledger_entry_point) : 0;
        struct ledger_entry_point *entry = ref ? ledger_at(ref) : NULL;
        if (entry)
            *entry = (struct ledger_entry_point){entry->head, name, plan->role == ROLE_POOL, plan->status};
    }
}

/* It has settings only for the time of the call. */
static void take_request(const struct attach_start *request) {
    const char *entries[ATTACH_VARIABLES + 1] = {0};
    const char *text = request->variables;
    for (size_t i = 0; *text && i < ATTACH_VARIABLES; text += strlen(text) + 1)
        entries[i++] = text;
    settings_source = entries;
    host_inspect_patches();
    identity_init(request);
    run_join(process.pid, clock_now_ns());
    settings_source = NULL;
}

static void start(void *request) {
    if (request)
        STORE(process.started, false);
    if (process.started)
        return;
    process.pid = (int)SYS(getpid);
    bool is_new_program = !prepared && !self_is_late;
    if (prepared) {
        arena_forget();
        census_begin_child();
        ledger_forget();
    } else {
        prepare();
    }
    if (request)
        take_request(request);
    SYS(madvise, wiped_start, wiped_end - wiped_start, MADV_WIPEONFORK);
    epoch_begin_image();
    process.foreign_allocator = host.allocator.start || host.has_patched_allocator;
    /* So the leak scan knows just where each block starts, and need not go by the allocator's headers. */
    bool is_fine = process.foreign_allocator || settings.recording.events & EVENT_LEAKS;
    process.granule_shift = is_fine ? OTHER_GRANULE_SHIFT : GLIBC_GRANULE_SHIFT;
    process.sparse = true;
    if (self_is_late ? request != NULL : !getauxval(AT_SECURE) && (settings.children || process.pid == run.first_pid)) {
        bool has_ledger = open_ledger() && stacks_init();
        if (has_ledger && is_new_program)
            shared_rules_load();
        process.recording = has_ledger && code_init(host.single_threaded);
        if (!process.recording) {
            LOG("no memory for the profile's tables; this process is not profiled");
            ledger_remove();
        }
    }
    if (process.recording) {
        process.sparse = settings.recording.sample_bytes || !(settings.recording.events & EVENT_HEAP);
        arena_hold_slack();
        note_entry_points();
        slices_init();
        changes_init();
        history_init();
        journal_init();
        sample_signal_install();
        if (settings.allows_scan)
            SYS(prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        if (host.under_valgrind)
            unprofiled_count(identity_program(), UNPROFILED_VALGRIND, 1);
        epoch_update_gates(true);
    }
    STORE(process.started, true);
}

bool image_start(void) {
    /* The loader may allocate before libc has an environment. */
    if (!LOAD(process.started) && (prepared || (environ && !self_is_late)))
        slow_path_run(start, NULL);
    return process.recording;
}

bool image_attach(const struct attach_start *request) {
    slow_path_run(start, (void *)request);
    return process.recording;
}

void image_release(void) {
    interpreter_leave();
    arena_forget();
    ledger_forget();
    SYS(madvise, wiped_start, wiped_end - wiped_start, MADV_DONTNEED);
    memset(filter, 0, sizeof(filter));
    process.pid = (int)SYS(getpid);
    process.sparse = process.started = true;
}

bool image_is_own(void) {
    return process.recording && process.pid == SYS(getpid);
}

bool image_is_vforked(void) {
    return process.started && process.pid != SYS(getpid);
}
