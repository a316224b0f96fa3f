#include "preload/life/image.h"

#include "preload/leaks/roots.h"
#include "preload/life/run.h"
#include "preload/life/settings.h"
#include "preload/life/sweep.h"
#include "preload/life/threads.h"
#include "preload/record/cpu_sampler.h"
#include "preload/record/host.h"
#include "preload/record/unprofiled.h"
#include "preload/sys/clock.h"
#include "preload/sys/cold.h"
#include "preload/sys/imports.h"
#include "preload/sys/log.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/unwind/code.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/stacks.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { GLIBC_GRANULE_SHIFT = 5, OTHER_GRANULE_SHIFT = 4 }; /* glibc's blocks are at least 32 bytes apart */

/* What a forked child inherits. */
static struct {
    bool prepared, paused;
    uint32_t last_number; /* of images and epochs, so that a child's never equal its parent's */
    char id[LEDGER_ID_BYTES];
    char program[NAME_MAX + 1];
    char command[LEDGER_MAX_TEXT]; /* as at the start: servers write their status over it */
    size_t command_length;
} lineage = {.last_number = FIRST_EPOCH};

static void copy_command(void) {
    const char *path = host.arguments[0] ?: "";
    struct text program = TEXT_OVER(lineage.program);
    text_add(&program, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    struct text command = TEXT_OVER(lineage.command);
    for (char *const *argument = host.arguments; *argument; argument++)
        text_add_bytes(&command, *argument, strlen(*argument) + 1);
    lineage.command_length = command.length;
}

/* A tool of valgrind's that has a library replaces malloc, ours too, and would take our own work for errors. */
static bool is_under_valgrind_tool(void) {
    const char *core = strstr(settings_variable("LD_PRELOAD") ?: "", "/vgpreload_core-");
    return core && strstr(core + 1, "/vgpreload_");
}

static void prepare(void) {
    lineage.prepared = true;
    imports_bind_to_glibc();
    real_resolve();
    objects_init();
    log_init();
    host_inspect();
    copy_command();
    run_join(process.pid, clock_now_ns());
    host.under_valgrind = is_under_valgrind_tool();
    if (host.under_valgrind)
        settings.recording.events = 0;
    rules_init();
    threads_init();
    if (settings.recording.events & EVENT_LEAKS)
        roots_init();
}

static void describe(struct ledger_header *header) {
    struct utsname system = {0};
    char output[PATH_MAX];
    struct text path = TEXT_OVER(output);
    SYS(uname, &system);
    header->naming = run_name_output(&path, lineage.program, process.pid, system.nodename);
    header->output = ledger_add_string(output);
    header->program = ledger_add_string(lineage.program);
    header->command = ledger_add_text(lineage.command, lineage.command_length);
    header->host = ledger_add_string(system.nodename);
    header->arch = ledger_add_string(CPU_NAME);
    header->allocator = ledger_add_string(host.allocator_path);
    header->own_malloc = host.own_malloc;
    header->pid = process.pid;
    header->ppid = (int)SYS(getppid);
    memcpy(header->run, run.id, sizeof(run.id));
}

static void set_times(struct ledger_header *header) {
    const struct ledger_settings *recording = &settings.recording;
    header->settings = *recording;
    header->start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    header->start_ns = header->seen_ns = clock_now_ns();
    header->window_start_ns = recording->delay_ns ? run.start_ns + recording->delay_ns : 0;
    if (!recording->duration_ns ||
        __builtin_add_overflow(run.start_ns + recording->delay_ns, recording->duration_ns, &header->window_end_ns))
        header->window_end_ns = UINT64_MAX;
}

static bool open_ledger(void) {
    char id[LEDGER_ID_BYTES];
    run_make_id(id);
    sweep_ledgers(run.ledger_folder, run.founded_here && process.pid == run.first_pid);
    if (!ledger_create(run.ledger_folder, process.pid, id))
        return false;
    struct ledger_header *header = ledger.header;
    memcpy(header->forked_from, lineage.id, sizeof(id));
    memcpy(header->id, id, sizeof(id));
    memcpy(lineage.id, id, sizeof(id));
    set_times(header);
    describe(header);
    header->layout = ledger_layout;
    BARRIER();
    memcpy(header->magic, LEDGER_MAGIC, sizeof(header->magic));
    return true;
}

static void start(void *unused) {
    (void)unused;
    if (process.started)
        return;
    process.pid = (int)SYS(getpid);
    if (lineage.prepared) {
        arena_forget();
        ledger_forget();
    } else {
        prepare();
    }
    SYS(madvise, wiped_start, wiped_end - wiped_start, MADV_WIPEONFORK);
    process.image = ++lineage.last_number;
    process.paused = lineage.paused;
    process.foreign_allocator = host.allocator.start;
    /* The leak scan needs to know just where each block starts. */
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
        if (settings.recording.events & EVENT_CPU)
            cpu_sampler_install();
        if (host.under_valgrind)
            unprofiled_count(lineage.program, UNPROFILED_VALGRIND, 1);
        image_update_gates(true);
    }
    STORE(process.started, true);
}

bool image_start(void) {
    /* The loader may allocate before libc has an environment. */
    if (!LOAD(process.started) && (environ || lineage.prepared))
        cold_run(start, NULL);
    return process.recording;
}

bool image_is_own(void) {
    return process.recording && process.pid == SYS(getpid);
}

bool image_is_vforked(void) {
    return process.started && process.pid != SYS(getpid);
}

static void note_pause(struct ledger_header *header, uint64_t now_ns) {
    uint64_t since_ns = header->paused_since_ns;
    header->paused_since_ns = process.paused ? since_ns ?: now_ns : 0;
    if (since_ns && !process.paused)
        header->paused_ns += now_ns - since_ns;
}

void image_update_gates(bool forget) {
    const uint32_t gate_events[GATE_ALWAYS] = {
        EVENT_HEAP, EVENT_MMAP, EVENT_LOCKS, EVENT_BLOCKING, host.plain_mutexes ? EVENT_LOCKS : 0, EVENT_COUNTERS};
    COLD_SCOPE();
    struct ledger_header *header = ledger.header;
    uint64_t now_ns = clock_now_ns();
    note_pause(header, now_ns);
    bool before = now_ns < header->window_start_ns;
    bool after = now_ns >= header->window_end_ns;
    bool stopped = after || process.paused || header->written;
    uint32_t events = stopped ? 0 : (uint32_t)header->settings.events | EVENT_COUNTERS;
    if (before)
        events &= EVENT_BLOCKING; /* a wait may last into the window; only that part of it is kept */
    uint32_t epoch = forget ? ++lineage.last_number : process.epoch;
    uint64_t next_change_ns = before ? header->window_start_ns : header->window_end_ns;
    STORE(process.next_change_ns, after || next_change_ns == UINT64_MAX ? 0 : next_change_ns);
    STORE(process.events, events);
    STORE(process.epoch, epoch);
    /* Only the slow path reads the clock, samples, and times the allocator. */
    if (process.next_change_ns)
        events = 0;
    process.was_paused |= process.paused;
    if (process.sparse || events & EVENT_ALLOC_LATENCY || LOAD(process.scanning))
        events &= ~(uint32_t)EVENT_HEAP;
    for (unsigned gate = 0; gate < GATE_ALWAYS; gate++)
        STORE(process.gates[gate], events & gate_events[gate] ? epoch : 0);
    STORE(process.gates[GATE_ALWAYS], epoch);
}

void image_set_paused(bool paused) {
    COLD_SCOPE();
    process.paused = lineage.paused = paused;
    if (process.recording)
        image_update_gates(false);
}

void image_note_unload(const void *freed) {
    if (!process.recording || (freed && !modules_is_link_map(freed)))
        return;
    COLD_SCOPE();
    bool any = false;
    for (struct range range; (range = modules_take_unloaded(freed)).start; any = true)
        code_forget(range);
    if (any)
        image_update_gates(true);
}
